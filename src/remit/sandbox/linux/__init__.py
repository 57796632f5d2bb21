"""Confinement on Linux: Landlock, seccomp and bubblewrap."""
