"""Reviewing a task's revision, and granting it its permissions."""
