"""Confines a run on Linux.

Landlock (`ruleset.py`) restricts file access. A seccomp filter (`seccomp.py`) denies dangerous system calls, and traps
others for the `supervisor` to answer. bubblewrap (`namespaces.py`, `mounts.py`) adds namespaces where the machine
allows them. `supervised.py` puts these together, and has the `launcher` start the command.
"""
