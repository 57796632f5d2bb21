"""Prints tasks, runs, reviews and plans for a person at a terminal."""
