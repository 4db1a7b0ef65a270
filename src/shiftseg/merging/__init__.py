"""The default grouping: small regions join their neighbours, cheapest first, into one tree.

The first small regions are the *leaves*. A *crack* is the side that two neighbouring pixels share,
and a *boundary* is all the cracks between two regions. A *rule* says what a merge costs.
"""
