"""Making a backup of a home, and restoring one."""
