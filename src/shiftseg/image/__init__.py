"""Taking an image in, estimating from its pixels, and converting its colours."""
