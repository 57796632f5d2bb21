"""What every surface over HTTP shares: who is asking, the limits, and errors as statuses."""
