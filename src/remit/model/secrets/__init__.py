"""Secrets: their names and values, finding them in text, and masking them."""
