"""A process that imports what Remit's programs need, once, and then forks one whenever `forking` asks."""

import atexit
import ctypes
import gc
import json
import os
import runpy
import socket
import sys
import time
from contextlib import suppress
from fcntl import F_DUPFD, fcntl
from importlib import import_module
from pathlib import Path

ROOM = 16_384
"""Bytes set aside for a program's arguments, and as many for its environment."""


def next_order(line):
    """Returns only in a new process, whose parent has gone."""
    while True:
        message, descriptors, *_ = socket.recv_fds(line, 8 * ROOM, 16)
        if not message:
            os._exit(0)
        if not (middle := os.fork()):
            if not (pid := os.fork()):
                return json.loads(message), descriptors
            line.send(b"%d" % pid)
            os._exit(0)
        for descriptor in descriptors:
            os.close(descriptor)
        os.waitpid(middle, 0)
        line.send(b"orphaned")


def take_descriptors(descriptors, numbers):
    """Gives the one that is left over, out of the way of the others."""
    *moved, spare = [fcntl(each, F_DUPFD, max(*descriptors, *numbers) + 1) for each in descriptors]
    for each in descriptors:
        os.close(each)
    for each, number in zip(moved, numbers, strict=True):
        os.dup2(each, number)
        os.close(each)
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        buffering = 1 if name == "stderr" else -1
        stream = open(number, "w" if number else "r", buffering, "utf-8", getattr(sys, name).errors, "\n", False)  # noqa: SIM115
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)
    return spare


def take_identity(argv, env):
    """For the program itself, and for whoever reads about it in /proc."""
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    bounds = [int(field) for field in Path("/proc/self/stat").read_text().rpartition(") ")[2].split()[45:49]]
    for (start, end), words in ((bounds[:2], argv), (bounds[2:], map("=".join, env.items()))):
        ctypes.memmove(start, os.fsencode("\0".join(words)).ljust(end - start, b"\0"), end - start)


def run(argv):
    """Gives the exit status."""
    try:
        if "-m" in argv[1:3] and argv[0] == sys.executable:
            module, *sys.argv[1:] = argv[argv.index("-m") + 1 :]
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        else:
            sys.argv = argv
            runpy.run_path(argv[0], run_name="__main__")
    except SystemExit as leaving:
        return leaving.code or 0
    return 0


def leave():
    """Taking the interpreter apart would copy every page that it shares with the template."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    os._exit(status)


if __name__ == "__main__":
    status = 1
    atexit.register(leave)  # first, so that it is called last
    gc.disable()
    for name in sys.argv[2].split():
        import_module(name)
    gc.freeze()
    gc.enable()
    with socket.socket(fileno=int(sys.argv[1])) as line:
        line.send(b"ready")
        order, descriptors = next_order(line)
    started = take_descriptors(descriptors, order["numbers"])
    take_identity(order["argv"], order["env"])
    os.chdir(order["cwd"])
    if order["new_session"]:
        os.setsid()
    os.write(started, b"started")
    os.close(started)
    status = run(order["argv"])
