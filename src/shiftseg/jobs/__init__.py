"""Work over many images or many tiles."""
