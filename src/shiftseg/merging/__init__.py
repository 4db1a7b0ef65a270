"""The default grouping: small regions join their neighbours, cheapest first, into one tree."""
