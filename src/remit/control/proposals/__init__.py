"""Changes that models have proposed or Remit has learned, and that wait for a person."""
