"""Region merging: small regions join their neighbours, cheapest first, into one tree."""
