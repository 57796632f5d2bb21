"""Frozen values and the rules over them. No I/O, and nothing but the standard library."""
