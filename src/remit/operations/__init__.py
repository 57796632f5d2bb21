"""Administering an installation: opening and moving the store, backups, `doctor` and the service."""
