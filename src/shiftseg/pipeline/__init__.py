"""The work on one image in memory: settings, filter, grouping, statistics and pictures."""
