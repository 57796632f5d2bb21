"""Drives the real `remit` command in a throwaway home."""

import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from contextlib import closing
from pathlib import Path

import psutil

from remit.control import documents
from remit.control.queries import inspect
from remit.control.session import Session
from remit.home import Home
from remit.model.access.actor import Actor
from remit.store import Store

PROGRAM = str(Path(sys.executable).with_name("remit"))


def wait_for(check, seconds=60):
    """The first true result of `check`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return result


def processes_of(run_id):
    return [
        each for each in psutil.process_iter(["environ"]) if (each.info["environ"] or {}).get("REMIT_RUN_ID") == run_id
    ]


class Remit:
    """Runs the `remit` command as a process, in a home of the test's own."""

    def __init__(self, root, url=None):
        self.root, self.url = root, url
        self.home, self.work, self.user_home = root / "remit-home", root / "work", root / "user"
        self.work.mkdir()
        self.user_home.mkdir()
        self.env = {
            "PATH": os.pathsep.join([str(Path(PROGRAM).parent), "/usr/local/bin", "/usr/bin", "/bin"]),
            "HOME": str(self.user_home),
            "REMIT_HOME": str(self.home),
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            **({"REMIT_DATABASE_URL": url} if url else {}),
        }
        self._started = []

    def __call__(self, *arguments, expect=0, env=None, **options):
        """Run a command to its end. `expect` is its exit status, or None for any."""
        options = {"cwd": self.work, "stdin": subprocess.DEVNULL, "text": True, "timeout": 120} | options
        done = subprocess.run(
            [PROGRAM, *map(str, arguments)], env=self.env | (env or {}), capture_output=True, **options
        )
        assert expect in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        assert "Traceback" not in str(done.stderr)
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def start(self, *arguments, env=None, **options):
        """Start a command in the background. Its output goes to the file at `.log`."""
        log = self.root / f"process-{len(self._started)}.log"
        with log.open("wb") as file:
            options = {"cwd": self.work, "stdin": subprocess.DEVNULL, "stdout": file, "stderr": file} | options
            process = subprocess.Popen([PROGRAM, *map(str, arguments)], env=self.env | (env or {}), **options)
        process.log = log
        self._started.append(process)
        return process

    def serve(self, **options):
        server = self.start("serve", **options)
        wait_for(lambda: "Serving" in server.log.read_text() or server.poll() is not None)
        assert server.poll() is None, server.log.read_text()
        return server

    def configure(self, toml):
        self.home.mkdir(exist_ok=True)
        (self.home / "config.toml").write_text(textwrap.dedent(toml))

    def manifest(self, **tasks):
        path = self.work / "remit.json"
        path.write_text(json.dumps({"tasks": tasks}, indent=1))
        return path

    def approved(self, name="job", *, enable=False, **keys):
        """Apply and approve one task, given its manifest keys."""
        self("apply", self.manifest(**{name: keys}))
        return self.json("approve", name, "--yes", *(["--enable"] if enable else []))

    def run(self, name="job", *arguments, **options):
        """The receipt of a run by hand, whatever its outcome."""
        done = self("run", name, *arguments, "--json", expect=None, **options)
        receipt = json.loads(done.stdout)
        assert "error" not in receipt, receipt
        assert done.returncode == (receipt["status"] != "succeeded")
        return receipt

    def runs(self, name="job", status=None):
        """As `remit runs --json` gives them. Read from this process, since tests wait on it."""
        with closing(Store(self.home / "remit.db", "unused", url=self.url)) as store:
            with store.read() as tx:
                session = Session(store, Home(self.home), Actor("tester", tx.owners.get_first().name))
            found = [documents.receipt(each) for each in inspect.list_runs(session, name, 10_000)]
        return [run for run in json.loads(json.dumps(found)) if status in (None, run["status"])]

    def wait_for_run(self, name="job", status="succeeded"):
        return wait_for(lambda: self.runs(name, status))[-1]

    def close(self):
        for process in self._started:
            if process.poll() is None:
                process.send_signal(signal.SIGKILL)
            process.wait()
