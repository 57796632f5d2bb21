"""An owner's home and services, on which one job runs bare or through Remit, and which can be put back as it was."""

import getpass
import os
import re
import shutil
import subprocess
import tempfile
import textwrap
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import pytest

from remit.home import TASK_TEMP
from tests.differential.effects import Effect, read_tree
from tests.sandbox.world import with_srt
from tests.support.world import World

IN_TMP, OUTSIDE_TMP = "/tmp", "/var/tmp"
_LONG_AGO = 1_600_000_000


@dataclass(frozen=True)
class Job:
    """Any of its texts may hold placeholders.

    @HOME@ is the owner's home, @SRV@ a folder outside it, and @RUN@ the folder of the services' sockets. @TMP@ starts
    the paths that it may use in /tmp, and @NAME@ is the last part of that. Each service adds its own.
    """

    command: str = "~/bin/job"
    script: str = ""
    """The lines of ~/bin/job, which has no `set -e`."""
    grant: Mapping = field(default_factory=dict)
    workspace: str = "~"
    env: Mapping = field(default_factory=dict)
    precheck: str = ""
    data: str = ""
    """The names of the files to start with, each with lines that no other has. A folder's ends in `/`."""
    files: Mapping = field(default_factory=dict)
    setup: str = ""
    nights: int = 1
    by_day: str = ""
    """What else happens before each night but the first. $NIGHT is that night's number."""
    services: tuple = ()
    programs: str = ""
    prints: bool = False
    """Whether what it prints is its product."""
    fails: bool = False
    """Whether it fails with no sandbox too."""


@dataclass(frozen=True)
class JobRun:
    """One run of a job: the state before and after it, and what its owner was told."""

    before: dict
    after: dict
    seems_well: bool
    """Whether its owner is told that nothing is wrong."""
    report: str
    repair: str | None = None


class Machine(ExitStack):
    """The files and services around one job, which runs there bare or confined."""

    def __init__(self, job, sandbox, place=OUTSIDE_TMP, services=(), shell_flags="-c"):
        super().__init__()
        self.job, self._sandbox, self._place, self._services = job, sandbox, place, services
        self._flags = shell_flags
        # Where it is about noon, so that `date` gives both runs the same day.
        self._zone = f"Etc/GMT{datetime.now(UTC).hour - 12:+}"

    def __enter__(self):
        try:
            self._make_folders()
            for service in self._services:
                self._values |= self.enter_context(service).start(self)
            self._write_files()
            self._approve_task()
        except BaseException:
            self.close()
            raise
        return self

    def restore(self):
        """Put everything back as it was before the first night, but for the task's grant and history."""
        self._remove(*self._trees, *self._temp_files(), self.world.home.root / TASK_TEMP)
        _copy(self._saved.glob("root/*"), self.root)
        _copy(self._saved.glob("tmp/*"), IN_TMP)
        for service in self._services:
            service.reset()

    def run_bare(self, number):
        before = self._start_run(number)
        status, output = self._shell(" && ".join(filter(None, (self.job.precheck, self.job.command))), self._flags)
        return JobRun(before, self._read_effects(output), status == 0, f"exit status {status}\n{output}")

    def run_confined(self, number):
        """The first night is by hand, and the scheduler fires the others."""
        before = self._start_run(number)
        if number == 1:
            receipt = self.world.run()
        else:
            self.world.minute()
            receipt = self.world.runs()[-1]
            assert receipt["trigger"] == "schedule"
        assert receipt["sandbox"] in (self._sandbox, None), receipt  # None if it did not start
        self.receipts.append(receipt)
        output = self.world.output(receipt)
        report = "\n".join([f"{receipt['status']}: {receipt['message']}", *receipt["warnings"], output])
        seems_well = receipt["status"] in ("succeeded", "skipped")
        return JobRun(before, self._read_effects(output), seems_well, report, receipt["repair"])

    def repair(self, command):
        self.world.repair({"repair": command})

    def _make_folders(self):
        self.root = Path(tempfile.mkdtemp(prefix="owner-", dir=self._place)).resolve()
        self.temp_prefix = f"/tmp/job-{os.urandom(5).hex().translate(str.maketrans('0123456789', 'ghijklmnop'))}"
        self.callback(lambda: self._remove(self.root, *self._temp_files()))
        self.home, self.run_folder, self._saved = self.root / "home", self.root / "run", self.root / "saved"
        self._trees = {self.home: "~", self.root / "srv": "srv"}
        for folder in (*self._trees, self.home / "bin", self.run_folder, self._saved / "root", self._saved / "tmp"):
            folder.mkdir(parents=True)
        self._values = {"HOME": self.home, "SRV": self.root / "srv", "RUN": self.run_folder}
        self._values |= {"TMP": self.temp_prefix, "NAME": os.path.basename(self.temp_prefix)}
        self._path = f"{self.home}/bin:/usr/bin:/bin"

    def _write_files(self):
        job = self.job
        files = {name: f"first line of {name}\nlast line of {name}\n" for name in job.data.split()} | dict(job.files)
        if job.script:
            files["bin/job"] = f"#!/bin/sh\n{textwrap.dedent(job.script).strip()}\n"
        for name, text in files.items():
            path = self.home / self._fill(name)
            (path if name.endswith("/") else path.parent).mkdir(parents=True, exist_ok=True)
            if not name.endswith("/"):
                path.write_text(text := self._fill(textwrap.dedent(text).lstrip("\n")))
                path.chmod(0o755 if text.startswith("#!") else 0o644)
                os.utime(path, (_LONG_AGO, _LONG_AGO))
        self._prepare(job.setup)
        _copy(self._trees, self._saved / "root")
        _copy(Path(IN_TMP).glob(f"{self._values['NAME']}*"), self._saved / "tmp")

    def _approve_task(self):
        patch = self.enter_context(pytest.MonkeyPatch.context())
        for name in [name for name in os.environ if name.startswith(("REMIT_", "XDG_"))]:
            patch.delenv(name)
        path = with_srt(self._path) if self._sandbox == "srt" else self._path
        for name, value in {"HOME": str(self.home), "PATH": path, "REMIT_SANDBOX": self._sandbox}.items():
            patch.setenv(name, value)
        job, self.receipts, self.world = self.job, [], World(self.root)
        self.callback(self.world.store.close)
        keys = {"shell": job.command, "workspace": job.workspace, "permissions": job.grant, "env": job.env}
        keys |= {"precheck": job.precheck} if job.precheck else {}
        self.world.enabled(confined=True, timezone=self._zone, timeout="1m", **self._fill(keys))

    def _start_run(self, number):
        if number > 1:
            self._prepare(self.job.by_day and f"NIGHT={number}\n{self.job.by_day}")
        return self._read_effects()

    def _prepare(self, script):
        if script:
            status, output = self._shell(script, "-ec", self.home)
            assert status == 0, output

    def _shell(self, script, flags, folder=None):
        """Its status and output, when run as cron would run it."""
        account = getpass.getuser()
        env = {"HOME": str(self.home), "PATH": self._path, "USER": account, "LOGNAME": account, "SHELL": "/bin/sh"}
        done = subprocess.run(
            ["/bin/sh", flags, self._fill(script)],
            env=env | {"LANG": "C.UTF-8", "TZ": self._zone} | self._fill(self.job.env),
            cwd=folder or self._fill(self.job.workspace.replace("~", "@HOME@")),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            timeout=60,
        )
        return done.returncode, done.stdout.decode(errors="replace")

    def _read_effects(self, output=None):
        effects, inodes = {}, {}
        temp_files = {path.name: path for path in self._temp_files()}
        for path, name in (self._trees | {path: f"/tmp/{name}" for name, path in sorted(temp_files.items())}).items():
            effects |= read_tree(path, name, inodes) if os.path.lexists(path) else {}
        for service in self._services:
            effects |= service.read_effects()
        return effects | ({"output": Effect("text", output.encode())} if self.job.prints and output is not None else {})

    def _temp_files(self):
        """A task's own /tmp is as good as the machine's, but cannot stand in for a file that the machine's has."""
        folders = [*self.root.glob(f"remit-home/{TASK_TEMP}/*/tmp"), Path(IN_TMP)]
        return [path for folder in folders for path in folder.glob(f"{os.path.basename(self.temp_prefix)}*")]

    def _fill(self, value):
        if isinstance(value, Mapping):
            return {key: self._fill(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self._fill(each) for each in value]
        return re.sub(r"@([A-Z_]+)@", lambda at: str(self._values[at[1]]), value) if isinstance(value, str) else value

    @staticmethod
    def _remove(*paths):
        for path in filter(os.path.lexists, paths):
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


def _copy(paths, folder):
    if paths := list(paths):
        subprocess.run(["cp", "-a", *paths, folder], check=True)
