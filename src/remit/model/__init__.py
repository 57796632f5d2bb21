"""Remit's core values, such as tasks, grants and runs, and the rules over them.

The values are frozen. Nothing here does I/O or imports the rest of Remit.
"""
