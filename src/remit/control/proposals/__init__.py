"""Changes that models have proposed, and that wait for a person."""
