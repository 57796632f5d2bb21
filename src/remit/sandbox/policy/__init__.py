"""Decides which paths and environment variables a run gets, whichever sandbox enforces that."""
