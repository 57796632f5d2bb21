"""Parsing and formatting text: durations, sizes, diffs, and text that must be safe to show or store."""
