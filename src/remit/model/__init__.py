"""Frozen values and the rules over them. No I/O, and none of the rest of Remit."""
