"""Edge-preserving filters. `methods.FILTERS` lists them."""
