"""The fitted rules, which say what it costs to merge two regions."""
