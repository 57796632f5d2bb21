"""A person's approval of a revision, and how its rights carry over to the next."""
