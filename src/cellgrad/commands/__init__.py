"""A module or a folder for each command. Their functions are the public API."""
