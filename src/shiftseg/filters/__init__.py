"""Edge-preserving filters. `base.methods.FILTERS` lists them."""
