"""Events that start tasks: their secrets, their authentication and their receipt."""
