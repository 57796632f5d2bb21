"""GitHub: its API, signing in to it for one repository, and opening a pull request."""
