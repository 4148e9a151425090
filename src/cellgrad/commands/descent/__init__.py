"""`descent`: fitting a line."""
