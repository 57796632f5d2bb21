"""Repositories on GitHub: calling the API, signing in for one repository, and opening a pull request."""
