"""Symbols, the operation table, gradients and steps run over time. Nothing here knows an address."""

from cellgrad.engine import surface as surface  # Importing it is what lets NumPy's functions take symbols.
