"""Layers, lines and training runs as sheets show them, for lessons and commands alike."""
