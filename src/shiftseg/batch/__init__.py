"""The commands' jobs: from image files to output files, in memory or in tiles."""
