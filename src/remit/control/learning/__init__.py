"""Learning the permissions that a shell task needs, by watching a run of it."""
