"""What must be recorded along with a change, in its transaction, whether a person or the scheduler makes it."""
