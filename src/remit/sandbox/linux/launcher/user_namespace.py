"""Has bubblewrap create the launcher's user namespace.

That is the step which some systems allow only to bubblewrap. It is done once, and the launcher's copies then create
every other namespace anew for each command.
"""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import json
import os
import re
from contextlib import ExitStack
from functools import cache
from typing import BinaryIO

from remit.sandbox.processes.child import Launch, NotRunnable, spawn
from remit.sandbox.processes.tree import read_proc_file

_ID_MAPPING_CAPABILITIES = 1 << 6 | 1 << 7 | 1 << 31  # CAP_SETGID, CAP_SETUID and CAP_SETFCAP
_READY = b"remit: ready\n"
_WAITING_SCRIPT = 'echo "remit: ready"; read -r _'


def create_user_namespace(bwrap: str) -> int:
    """Return a descriptor for a new user namespace. Raises OSError, with bubblewrap's error output."""
    with ExitStack() as cleanup:
        with ExitStack() as child_ends:

            def pipe(*, to_us: bool) -> tuple[BinaryIO, int]:
                our_end, child_end = os.pipe() if to_us else os.pipe()[::-1]
                child_ends.callback(os.close, child_end)
                return cleanup.enter_context(open(our_end, "rb" if to_us else "wb")), child_end

            (to_stdin, stdin), (printed, output) = pipe(to_us=False), pipe(to_us=True)
            (info_pipe, info_writer), (id_maps_ready, ready_reader) = pipe(to_us=True), pipe(to_us=False)
            argv = ["bwrap", "--unshare-user", "--ro-bind", "/", "/", "--chdir", "/", "--info-fd", str(info_writer)]
            # bubblewrap would map root alone, and an archive would then say that all other files are nobody's.
            argv += ["--userns-block-fd", str(ready_reader)] if _may_map_all_ids() else []
            launch = Launch(bwrap, (*argv, "--", "/bin/sh", "-c", _WAITING_SCRIPT), {}, "/", stdin, output)
            try:
                # It gets both ends of the info pipe, so that it gets no SIGPIPE if the runner has just died.
                pid = spawn(launch, pass_fds=(info_writer, info_pipe.fileno(), ready_reader))
            except NotRunnable as error:
                raise OSError(f"{bwrap}: {error}") from None
        cleanup.callback(os.waitpid, pid, 0)
        cleanup.enter_context(to_stdin)
        with id_maps_ready:
            if (info := info_pipe.read()) and _may_map_all_ids():
                _map_all_ids(json.loads(info)["child-pid"])
        errors = b""
        while (line := printed.readline()) != _READY:
            if not line:
                raise OSError(errors.decode(errors="replace").strip() or "it ended with no word")
            errors += line
        return os.open(f"/proc/{json.loads(info)['child-pid']}/ns/user", os.O_RDONLY)


@cache
def _may_map_all_ids() -> bool:
    capabilities = re.search(rb"CapEff:\s*(\w+)", read_proc_file(os.getpid(), "status"))
    return (
        os.geteuid() == 0
        and capabilities is not None
        and int(capabilities[1], 16) & _ID_MAPPING_CAPABILITIES == _ID_MAPPING_CAPABILITIES
    )


def _map_all_ids(pid: int) -> None:
    """Map every user and group id to itself in the user namespace of `pid`."""
    for name in ("uid_map", "gid_map"):
        ranges = [line.split() for line in read_proc_file(os.getpid(), name).splitlines()]
        with open(f"/proc/{pid}/{name}", "wb", buffering=0) as file:
            file.write(b"".join(b"%s %s %s\n" % (first, first, count) for first, _, count in ranges))
