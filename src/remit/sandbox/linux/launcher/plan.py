"""What a runner tells its launcher about one command, in types that `marshal` can carry."""

NEW_MOUNTS, NEW_IPC, NEW_USERS, NEW_PIDS, NEW_NETWORK = 0x20000, 0x8000000, 0x10000000, 0x20000000, 0x40000000
"""The kernel's CLONE_NEW* flags, one for each kind of namespace."""

Mount = tuple[bytes, bytes | None, bool]
"""A path in the run, the host's path to show there, and whether it is writable.

With no host path, the run finds a folder that cannot be listed.
"""

DESCRIPTORS = 4
"""Standard input, output and error, and the Landlock ruleset, are sent with a plan."""
CONFINED = b"\0"
"""Sent back with the seccomp listener. Anything after it, or in its place, is a `Failure`."""
Failure = tuple[int, str, bytes | None]
"""An error number, its message, and what is at fault if it is the program, the working folder or `LISTENER`."""
LISTENER = b"\0listener"


class StartPlan:
    """One command, and how to confine it.

    It is no NamedTuple, since importing `typing` would add a half to the memory that each start copies.
    """

    def __init__(
        self,
        program: bytes,
        argv: list[bytes],
        env: dict[bytes, bytes],
        cwd: bytes,
        umask: int,
        mounts: list[Mount],
        first_pid: int,
        late_rules: list[tuple[bytes, int]],
        filters: tuple[bytes, bytes],
    ) -> None:
        self.program, self.argv, self.env, self.cwd, self.umask = program, argv, env, cwd, umask
        self.mounts = mounts
        """Parents first. They are made over a read-only view of the host, if the command has namespaces."""
        self.first_pid = first_pid
        """Where the ids in a new PID namespace start."""
        self.late_rules = late_rules
        """Landlock rights for the folders that only the command's own namespaces have."""
        self.filters = filters
        """The seccomp filter that traps calls, and the one that denies calls."""
