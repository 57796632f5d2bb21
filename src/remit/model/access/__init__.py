"""Who may ask for what, and the permissions that a task can request."""
