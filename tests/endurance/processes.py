"""Finds a campaign's own processes, and kills them by id."""

import os
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.cli import wait_for


def children_running(parent, module):
    """Those of its children that have begun to run this module, in a session of their own."""
    found = []
    for child in psutil.Process(parent.pid).children():
        with suppress(psutil.NoSuchProcess, ProcessLookupError):
            if module in child.cmdline() and os.getsid(child.pid) == child.pid:
                found.append(child)
    return found


def below(process):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(process.pid).children(recursive=True)
    return []


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def kill(process):
    """Whether it was there to be killed. psutil refuses an id that has passed to another process."""
    with suppress(psutil.NoSuchProcess):
        if is_alive(process):
            process.kill()
            return True
    return False


def outlasting(doomed):
    """A line for each that does not end, given a minute."""
    with suppress(AssertionError):
        wait_for(lambda: not any(map(is_alive, doomed)))
    return [str(each) for each in doomed if is_alive(each)]


def left_in(root):
    """Whoever their parents are by now. Each has a home or a working folder there, or names a path in it."""
    found = []
    for process in psutil.process_iter(["environ", "cmdline", "cwd"]):
        facts = process.info
        words = [*(facts["environ"] or {}).values(), *(facts["cmdline"] or ()), facts["cwd"] or ""]
        if any(word.startswith(f"{root}/") for word in words) and is_alive(process):
            found.append(process)
    return found


class Stopwatch:
    """Picks a moment in a short command's life by its processor time, so that a slow machine strikes as deep."""

    def __init__(self, random):
        self._random, self._spans = random, defaultdict(lambda: 0.2)

    def kill_midway(self, process, kind):
        """False if it ended first. Late moments are likelier, as that is when it writes."""
        moment, used = self._spans[kind] * self._random.random() ** 0.5, 0
        while process.poll() is None:
            if (used := int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) / 1e9) >= moment:
                process.kill()
                break
            time.sleep(0.003)
        was_killed = process.wait() == -9
        self._spans[kind] = self._spans[kind] * 1.15 if was_killed else used or self._spans[kind] / 2
        return was_killed
