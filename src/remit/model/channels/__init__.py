"""The values that describe channels."""
