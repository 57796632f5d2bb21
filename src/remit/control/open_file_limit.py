"""Raises this process's limit on open files, without passing the higher limit on to jobs."""

import resource
from collections.abc import Sequence
from contextlib import suppress

_ORIGINAL = resource.getrlimit(resource.RLIMIT_NOFILE)[0]


def raise_limit(wanted: int) -> None:
    """As far as the hard limit allows."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(ValueError, OSError):
            most = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))


def with_original_limit(command: Sequence[str]) -> list[str]:
    """The command, made to run under the limit that this process was started with."""
    if resource.getrlimit(resource.RLIMIT_NOFILE)[0] == _ORIGINAL:
        return list(command)
    # By a shell, as `preexec_fn` is not safe in a process that has threads.
    return ["/bin/sh", "-c", f'ulimit -S -n {_ORIGINAL} && exec "$@"', "sh", *command]
