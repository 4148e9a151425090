"""`mnist`: the published experiments."""
