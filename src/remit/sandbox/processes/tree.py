"""Finds, signals and kills the processes that a run started.

On Linux this process is a subreaper, so they all stay its descendants, and /proc lists them. On other systems
`tree_psutil` tracks them.
"""

import fcntl
import os
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import NamedTuple

from remit.sandbox.processes import kill_on_exit, libc

if sys.platform != "linux":
    from remit.sandbox.processes import tree_psutil

    _trackers: list[tree_psutil.ProcessTracker] = []
    _kill_on_exit_stack = ExitStack()

KILL_TIMEOUT_SECONDS = 5.0
"""How long to keep trying to kill processes before giving up."""

_excluded: set[int] = set()
_subreapers: set[int] = set()


class ProcessInfo(NamedTuple):
    """A process's id, parent and process group. A zombie is not `alive`."""

    pid: int
    parent: int
    group: int
    alive: bool


def become_subreaper() -> None:
    """Adopt orphaned descendants, so that neither `setsid` nor a double fork leads out of this process's tree."""
    if sys.platform == "linux":
        libc.prctl(libc.PR_SET_CHILD_SUBREAPER, 1)
    _subreapers.add(os.getpid())


def is_subreaper() -> bool:
    return os.getpid() in _subreapers


def with_tree_marker(env: Mapping[str, str]) -> Mapping[str, str]:
    """Return the environment for a command, with the variable by which `tree_psutil` recognises its processes."""
    if sys.platform != "linux":
        return {**env, tree_psutil.MARKER[0]: tree_psutil.MARKER[1]}
    return env


def exclude_subtree(child: int) -> None:
    """Count neither this child nor anything below it among our descendants. The child must leave no orphans to us."""
    _excluded.add(child)


def stop_excluding(child: int) -> None:
    _excluded.discard(child)


def is_excluded(child: int) -> bool:
    return child in _excluded


def find_process(pid: int) -> ProcessInfo | None:
    if not (status := read_proc_file(pid, "stat")):
        return None
    state, parent, group, _ = status.rpartition(b") ")[2].split(b" ", 3)
    return ProcessInfo(pid, int(parent), int(group), alive=state not in b"ZX")


def descendants() -> list[ProcessInfo]:
    """Return this process's descendants, parents first, without the excluded subtrees."""
    return _descendants_of([os.getpid()], _included_processes())


def is_descendant(pid: int) -> bool:
    own_pid = os.getpid()
    while pid not in _excluded and (process := find_process(pid)):
        if (pid := process.parent) == own_pid:
            return True
    return False


def send_signal(pid: int, signal_number: signal.Signals) -> None:
    """Signal a process, or a group if `pid` is negative. One that has gone, or is not ours, is ignored."""
    with suppress(ProcessLookupError, PermissionError):
        os.kill(pid, signal_number)


@contextmanager
def descendants_frozen() -> Iterator[None]:
    """Keep every descendant stopped, with SIGSTOP, for the length of the block."""
    frozen: set[int] = set()
    deadline = time.monotonic() + KILL_TIMEOUT_SECONDS
    try:
        while (
            new := [found.pid for found in descendants() if found.pid not in frozen]
        ) and time.monotonic() < deadline:
            for pid in new:
                send_signal(pid, signal.SIGSTOP)
                frozen.add(pid)
        yield
    finally:
        for process in reversed(descendants()):  # children first, so that no shell sees its job stopped
            send_signal(process.pid, signal.SIGCONT)


def reap() -> tuple[dict[int, int], bool]:
    """Reap the children that have exited. Return their wait statuses by process id, and whether any child is left."""
    ended: dict[int, int] = {}
    try:
        while len(ended) < 1000 and (child := os.waitpid(-1, os.WNOHANG))[0]:
            ended[child[0]] = child[1]
            stop_excluding(child[0])  # its id is free for another process
        has_children = True
    except ChildProcessError:
        has_children = False
    if sys.platform != "linux":
        return ended, any(tracker.has_processes_left(ended) for tracker in _trackers)
    return ended, has_children and not (_excluded and _excluded.issuperset(_list_children()))


def _list_children() -> Iterator[int]:
    """Yield this process's children. Each is listed in /proc until it is reaped, so this cannot miss one."""
    own_pid = os.getpid()
    if not _kernel_lists_children():
        yield from (process.pid for process in _all_processes() if process.parent == own_pid)
        return
    # The first thread is read last, since it adopts the children of any that ends meanwhile.
    for thread in reversed(os.listdir("/proc/self/task")):
        yield from map(int, read_proc_file(own_pid, f"task/{thread}/children").split())


@cache
def _kernel_lists_children() -> bool:
    return os.path.exists("/proc/thread-self/children")


def kill_descendants(group: int, grace_seconds: float = 0) -> bool:
    """Kill and reap every descendant, starting with one process group. Return False if some would not die.

    For `grace_seconds` the others are left to exit by themselves, which saves a search for them.
    """
    started = time.monotonic()
    if reap()[1]:
        send_signal(-group, signal.SIGKILL)
    while reap()[1]:
        if (waited := time.monotonic() - started) > KILL_TIMEOUT_SECONDS:
            return False
        if waited < grace_seconds:
            time.sleep(0.0005 + waited / 2)
        elif not _kill_sweep():
            time.sleep(min(0.02, 0.0002 + waited / 10))
    if sys.platform != "linux":
        _kill_on_exit_stack.close()
    return True


def _kill_sweep() -> bool:
    """Send SIGKILL to each descendant once. Return True if a child had already exited, as it may have forked first."""
    own_pid, own_group, listed, met_zombie = os.getpid(), os.getpgrp(), [], False
    # Children are killed on sight, newest first: one that forks and exits in a loop outruns a whole listing.
    for process in _included_processes():
        listed.append(process)
        if process.parent == own_pid:
            send_signal(process.pid, signal.SIGKILL)
            if process.group != own_group:
                send_signal(-process.group, signal.SIGKILL)
            met_zombie |= not process.alive
    for process in _descendants_of([own_pid], listed):
        send_signal(process.pid, signal.SIGKILL)
    return met_zombie


def kill_group_when_we_die(group: int) -> None:
    """Have a new child's process group killed when this process dies. The child must be in a session of its own."""
    if sys.platform == "linux":
        for end in kill_on_exit.shared_kill_pipe():
            fcntl.fcntl(end, fcntl.F_SETOWN, -group)
    else:
        _trackers[:] = [tree_psutil.ProcessTracker(group)]
        _kill_on_exit_stack.enter_context(kill_on_exit.kill_group_on_exit(group))


def kill_tree(root: int) -> None:
    """Kill a process and all of its descendants."""
    send_signal(root, signal.SIGSTOP)
    _kill_with_descendants(lambda: [root])


def kill_by_environment(assignment: str) -> None:
    """Kill this user's processes that have exactly this NAME=VALUE in their environment, and their descendants."""
    if sys.platform != "linux":
        return _kill_with_descendants(lambda: tree_psutil.find_by_variable(*assignment.split("=", 1)))
    encoded = os.fsencode(assignment)
    return _kill_with_descendants(
        lambda: (
            pid
            for pid in _all_pids()
            if _is_owned_by_this_user(pid) and encoded in read_proc_file(pid, "environ").split(b"\0")
        )
    )


def _kill_with_descendants(find_roots: Callable[[], Iterable[int]]) -> None:
    deadline = time.monotonic() + KILL_TIMEOUT_SECONDS
    stopped: set[int] = set()
    # All are stopped before any is killed, or a child forked meanwhile would lose the parent that gives it away.
    while time.monotonic() < deadline:
        roots = set()
        for pid in find_roots():
            if pid != os.getpid():
                send_signal(pid, signal.SIGSTOP)
                roots.add(pid)
        if not roots | stopped:
            return
        found = roots | {process.pid for process in _descendants_of(roots | stopped, _all_processes())}
        if not (new := found - stopped - {os.getpid()}):
            break
        for pid in new:
            send_signal(pid, signal.SIGSTOP)
        stopped |= new
    for pid in stopped:
        send_signal(pid, signal.SIGKILL)


def _descendants_of(roots: Iterable[int], processes: Iterable[ProcessInfo]) -> list[ProcessInfo]:
    """Return the processes that descend from `roots`, parents before their children."""
    children = defaultdict(list)
    for process in processes:
        children[process.parent].append(process)
    found = [child for root in roots for child in children.pop(root, ())]
    for process in found:
        found.extend(children.pop(process.pid, ()))
    return found


def _included_processes() -> Iterator[ProcessInfo]:
    if sys.platform != "linux":
        return (ProcessInfo(*ids, alive=True) for tracker in _trackers for ids in tracker.list_living())
    return (process for process in _all_processes() if process.pid not in _excluded)


def _all_processes() -> Iterator[ProcessInfo]:
    if sys.platform != "linux":
        return map(ProcessInfo._make, tree_psutil.all_processes())
    return filter(None, map(find_process, _all_pids()))


def _all_pids() -> Iterator[int]:
    """Yield every process id, highest first."""
    return (int(name) for name in reversed(os.listdir("/proc")) if name.isdigit())


def _is_owned_by_this_user(pid: int) -> bool:
    try:
        return os.stat(f"/proc/{pid}").st_uid == os.geteuid()
    except OSError:
        return False


def read_proc_file(pid: int, name: str) -> bytes:
    """Return the content of /proc/PID/NAME, or nothing if it cannot be read."""
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""
