"""From images and labels to files."""
