"""Starts a command's processes, measures what they use, and kills them."""
