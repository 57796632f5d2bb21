"""Removes old history.

`thread` decides when, and `passes` runs the chores in the other files. Each chore is a generator that yields after a
small batch, and can be dropped at any yield.
"""
