"""Which paths and variables a run gets, whichever sandbox enforces that."""
