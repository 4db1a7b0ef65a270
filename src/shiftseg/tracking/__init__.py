"""Following segments through the frames of a series. Start at `linking`."""
