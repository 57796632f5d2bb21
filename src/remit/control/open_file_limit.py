"""Raises this process's limit on open files, without passing the higher limit on to jobs."""

import resource
from collections.abc import Sequence
from contextlib import suppress

_ORIGINAL_LIMIT = resource.getrlimit(resource.RLIMIT_NOFILE)[0]


def raise_limit(wanted: int) -> None:
    """Raise the soft limit on open files to `wanted`, or as near to it as the hard limit allows."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(ValueError, OSError):
            new_soft = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (new_soft, hard))


def with_original_limit(command: Sequence[str]) -> list[str]:
    """Wrap a command so that it runs under the limit that this process was started with."""
    if resource.getrlimit(resource.RLIMIT_NOFILE)[0] == _ORIGINAL_LIMIT:
        return list(command)
    # By a shell, as `preexec_fn` is not safe in a process that has threads.
    return ["/bin/sh", "-c", f'ulimit -S -n {_ORIGINAL_LIMIT} && exec "$@"', "sh", *command]
