"""Edge-preserving filters. `methods.FILTERS` lists them; docs/methods.md cites papers A and B."""
