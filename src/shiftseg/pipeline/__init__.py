"""From options to a plan, and carrying it out on an image in memory."""
