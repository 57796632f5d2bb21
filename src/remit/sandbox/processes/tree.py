"""Finds and ends the processes that a run started. Off Linux, `kin` stands in for /proc and for the subreaper."""

import fcntl
import os
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from remit.sandbox.processes import kill_on_exit, libc

if sys.platform != "linux":
    from remit.sandbox.processes import tree_psutil

    _followed: list[tree_psutil.Kin] = []
    _ties = ExitStack()

KILL_PATIENCE = 5.0

_spared: set[int] = set()


class Process(NamedTuple):
    pid: int
    parent: int
    group: int
    alive: bool


def become_subreaper() -> None:
    """Adopt orphaned descendants, so that neither `setsid` nor a double fork leads out of this process's tree."""
    if sys.platform == "linux":
        libc.prctl(libc.PR_SET_CHILD_SUBREAPER, 1)


def marked(env: Mapping[str, str]) -> Mapping[str, str]:
    """The environment for a program whose processes are to be found again."""
    if sys.platform != "linux":
        return {**env, tree_psutil.MARK[0]: tree_psutil.MARK[1]}
    return env


def spare(child: int) -> None:
    """Count neither this child nor anything below it among our descendants. It must be a subreaper itself."""
    _spared.add(child)


def stop_sparing(child: int) -> None:
    _spared.discard(child)


def look_up(pid: int) -> Process | None:
    if not (status := read_about(pid, "stat")):
        return None
    state, parent, group, _ = status.rpartition(b") ")[2].split(b" ", 3)
    return Process(pid, int(parent), int(group), alive=state not in b"ZX")


def descendants() -> list[Process]:
    return _below([os.getpid()], _unspared_processes())


def is_descendant(pid: int) -> bool:
    own = os.getpid()
    while pid not in _spared and (process := look_up(pid)):
        if (pid := process.parent) == own:
            return True
    return False


def send(pid: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)


@contextmanager
def descendants_frozen() -> Iterator[None]:
    frozen: set[int] = set()
    deadline = time.monotonic() + KILL_PATIENCE
    try:
        while (new := [each.pid for each in descendants() if each.pid not in frozen]) and time.monotonic() < deadline:
            for pid in new:
                send(pid, signal.SIGSTOP)
                frozen.add(pid)
        yield
    finally:
        for process in reversed(descendants()):  # children first, so that no shell sees its job stopped
            send(process.pid, signal.SIGCONT)


def reap() -> tuple[dict[int, int], bool]:
    """Collect the children that have ended: their wait statuses by id, and whether any child is left."""
    ended: dict[int, int] = {}
    try:
        while len(ended) < 1000 and (child := os.waitpid(-1, os.WNOHANG))[0]:
            ended[child[0]] = child[1]
            stop_sparing(child[0])  # its id is free for another process
        has_children = True
    except ChildProcessError:
        has_children = False
    if sys.platform != "linux":
        return ended, any(each.any_left(ended) for each in _followed)
    # A child is listed until it is collected, so this cannot miss one.
    own = os.getpid()
    return ended, has_children and (not _spared or any(process.parent == own for process in _unspared_processes()))


def end_descendants(group: int, head_start: float = 0) -> bool:
    """Kill and collect every descendant, starting with one process group. False if some would not die.

    `head_start`: the seconds in which they should go by themselves, which spares a search for them.
    """
    started = time.monotonic()
    if reap()[1]:
        send(-group, signal.SIGKILL)
    while reap()[1]:
        if (waited := time.monotonic() - started) > KILL_PATIENCE:
            return False
        if waited < head_start:
            time.sleep(0.0005 + waited / 2)
        elif not _kill_descendants():
            time.sleep(min(0.02, 0.0002 + waited / 10))
    if sys.platform != "linux":
        _ties.close()
    return True


def _kill_descendants() -> bool:
    """One sweep. True if it met a child that had ended by itself, so that a successor may be on the run."""
    own, own_group, seen, outrun = os.getpid(), os.getpgrp(), [], False
    # Children are killed on sight, newest first: one that forks and exits in a loop outruns a whole listing.
    for process in _unspared_processes():
        seen.append(process)
        if process.parent == own:
            send(process.pid, signal.SIGKILL)
            if process.group != own_group:
                send(-process.group, signal.SIGKILL)
            outrun |= not process.alive
    for process in _below([own], seen):
        send(process.pid, signal.SIGKILL)
    return outrun


def tie_to_our_life(group: int) -> None:
    """For a child that has just been started, in a session of its own: have its group killed when we die."""
    if sys.platform == "linux":
        for end in kill_on_exit.lasting_pipe():
            fcntl.fcntl(end, fcntl.F_SETOWN, -group)
    else:
        _followed[:] = [tree_psutil.Kin(group)]
        _ties.enter_context(kill_on_exit.ended_with_us(group))


def end_tree(root: int) -> None:
    send(root, signal.SIGSTOP)
    _end_with_descendants(lambda: [root])


def end_marked(assignment: str) -> None:
    """Kill this user's processes that have exactly this in their environment, and their descendants."""
    if sys.platform != "linux":
        return _end_with_descendants(lambda: tree_psutil.marked(*assignment.split("=", 1)))
    mark = os.fsencode(assignment)
    return _end_with_descendants(
        lambda: (pid for pid in _all_pids() if _is_own_users(pid) and mark in read_about(pid, "environ").split(b"\0"))
    )


def _end_with_descendants(find: Callable[[], Iterable[int]]) -> None:
    deadline = time.monotonic() + KILL_PATIENCE
    strays: set[int] = set()
    # All are stopped before any is killed, or a child forked meanwhile would lose the parent that gives it away.
    while time.monotonic() < deadline:
        marked = set()
        for pid in find():
            if pid != os.getpid():
                send(pid, signal.SIGSTOP)
                marked.add(pid)
        if not marked | strays:
            return
        found = marked | {process.pid for process in _below(marked | strays, _all_processes())}
        if not (new := found - strays - {os.getpid()}):
            break
        for pid in new:
            send(pid, signal.SIGSTOP)
        strays |= new
    for pid in strays:
        send(pid, signal.SIGKILL)


def _below(roots: Iterable[int], processes: Iterable[Process]) -> list[Process]:
    """Parents come before their children."""
    children = defaultdict(list)
    for process in processes:
        children[process.parent].append(process)
    found = [child for root in roots for child in children.pop(root, ())]
    for process in found:
        found.extend(children.pop(process.pid, ()))
    return found


def _unspared_processes() -> Iterator[Process]:
    if sys.platform != "linux":
        return (Process(*facts, alive=True) for each in _followed for facts in each.living())
    return (process for process in _all_processes() if process.pid not in _spared)


def _all_processes() -> Iterator[Process]:
    if sys.platform != "linux":
        return map(Process._make, tree_psutil.everyone())
    return filter(None, map(look_up, _all_pids()))


def _all_pids() -> Iterator[int]:
    """Highest first."""
    return (int(name) for name in reversed(os.listdir("/proc")) if name.isdigit())


def _is_own_users(pid: int) -> bool:
    try:
        return os.stat(f"/proc/{pid}").st_uid == os.geteuid()
    except OSError:
        return False


def read_about(pid: int, name: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""
