"""Removes old history. Each chore is a generator that yields after a small batch, and can be dropped at any yield."""
