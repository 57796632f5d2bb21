"""A tree of folders to grant or withhold, and a way to run commands in it under each sandbox."""

import os
import pickle
import select
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

from remit.model.access.permissions import Permissions
from remit.model.confinement import Confinement
from remit.model.request import Authority
from remit.sandbox.policy.toolchains import find_toolchains
from remit.sandbox.policy.variables import sandbox_variables
from remit.sandbox.process import CommandSpec
from tests.engines.acp.real import INSTALLED
from tests.sandbox.driver import Job

ROOT = Path(__file__).parents[2]
PYTHON = os.path.realpath(sys.executable)
PATH = f"{os.path.dirname(PYTHON)}:/usr/bin:/bin"
AS_MACOS = {"PYTHONPATH": os.pathsep.join([str(Path(__file__).with_name("as_macos")), os.getenv("PYTHONPATH", "")])}
SUPERVISED = ["bubblewrap", "landlock"]
SANDBOXES = [*SUPERVISED, "srt"]


def with_srt(path):
    return f"{path}:{INSTALLED / 'bin'}"


@cache
def python_toolchain():
    return find_toolchains(PATH, "/nonexistent", "/nonexistent/remit")


def python(source):
    return (PYTHON, "-ISc", source)


def snapshot(folder):
    """Return the metadata of every path in a tree, to show that a run has changed nothing."""
    found = {}
    for path in (folder, *folder.rglob("*")):
        status = path.lstat()
        found[path] = (status.st_mode, status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_nlink)
    return found


class Driver:
    """A subprocess that runs each job in a fork of its own: see `driver.py`."""

    def __init__(self, **env):
        self._process = subprocess.Popen(
            [sys.executable, "-c", "from tests.sandbox.driver import serve; serve()"],
            cwd=ROOT,
            env={**os.environ, "RUNNER_SECRET": "the runner's own", **env},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.communicate()

    def perform(self, job):
        pickle.dump(job, self._process.stdin)
        self._process.stdin.flush()
        return pickle.load(self._process.stdout)


class World:
    """The folders of one test. Commands start in `workspace`, and have the root of the tree in $W."""

    def __init__(self, root, driver=None):
        self.root, self.driver = root, driver
        self.user_home = root / "home"
        for folder in ("workspace", "outside", "out", "home"):
            self.write(f"{folder}/file", folder)
            self.write(f"{folder}/folder/file", folder)
        self.write("home/.hidden/file", "hidden")
        self.write("home/.profile", "hidden")
        self.put_remit_home("remit")

    def __truediv__(self, path):
        return self.root / path

    def put_remit_home(self, path):
        self.remit_home = self.root / path
        self.write(f"{path}/remit.db", "store")
        self.write(f"{path}/runs/2/tmp/file", "another run's")
        self.private = self.remit_home / "runs/1/tmp"
        self.private.mkdir(parents=True)
        self.own_temp = self.remit_home / "temp/1/tmp"
        (self.own_temp / self.root.parts[2]).mkdir(parents=True)  # the mount point, which a snapshot would notice

    def write(self, path, text="", mode=0o644):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(mode)
        return file

    def confinement(self, *, read=(), write=(), network=False, workspace="workspace", toolchains=(), **rights):
        read, write, toolchains = (tuple(str(self / path) for path in paths) for paths in (read, write, toolchains))
        permissions = Permissions(read, write, ("any",) if network is True else tuple(network or ()), **rights)
        authority = Authority(permissions, PATH, python_toolchain() + toolchains, str(self.user_home))
        return Confinement(authority, str(self / workspace), str(self.remit_home), (str(self.private),))

    def run(self, sandbox, script, *, env=None, stdin=b"", **options):
        job = {name: options.pop(name) for name in list(options) if name in Job.__dataclass_fields__}
        confinement = self.confinement(**options)
        if sandbox and sandbox.startswith("bubblewrap"):
            confinement = replace(confinement, own_temp={"/tmp": str(self.own_temp)})
        private = str(self.private)
        env = sandbox_variables(confinement.authority.permissions) | (env or {}) if sandbox else env
        env = {"PATH": PATH, "W": str(self.root), "REMIT": str(self.remit_home), "PYTHON": PYTHON, **(env or {})}
        argv = ("/bin/sh", "-ec", script) if isinstance(script, str) else script
        command = CommandSpec(argv, {"HOME": private, "TMPDIR": private, **env}, confinement.workspace, stdin)
        return self.driver.perform(Job(command, sandbox, confinement, **job))


class LivenessPipe:
    """A named pipe that every process of a run holds open, so that it closes when the last of them is gone."""

    HOLD = 'exec 9> "$TMPDIR/liveness"; echo >&9; '

    def __init__(self, world):
        os.mkfifo(world.private / "liveness")
        self._reader = os.open(world.private / "liveness", os.O_RDONLY | os.O_NONBLOCK)

    def all_gone(self, wait=0):
        assert os.read(self._reader, 1) == b"\n", "the run never took hold"
        try:
            return bool(select.select([self._reader], [], [], wait)[0])
        finally:
            os.close(self._reader)
