"""The grouping `superpixels`: seeds on a lattice grow until they meet the rule's boundaries."""
