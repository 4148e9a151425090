"""`train`: learning a user's table."""
