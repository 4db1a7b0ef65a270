"""What a file says of its pixels: axes, bands, units and place."""
