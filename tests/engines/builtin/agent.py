"""The built-in agent in this process, because a run through a runner costs seconds."""

import os
import subprocess
from dataclasses import replace
from datetime import UTC, datetime

from remit.engines.builtin import run_agent
from remit.model.access.permissions import AGENT_TOOLS, Permissions
from remit.model.definition import AgentWork, Budget, Definition
from remit.model.request import Authority, Endpoint, Request
from remit.runfiles.transcript import TranscriptReader, TranscriptWriter
from remit.sandbox.process import Exit
from remit.sandbox.processes.stop_signal import StopSignal

KEY = "dummy-0f1e2d3c4b5a69788796a5b4c3d2e1f0"


class Agent:
    """Runs the built-in agent in an unconfined attempt's context."""

    path_rules = access_recorder = journal = input = work_check = None

    def __init__(self, folder, server, cancelled):
        self.folder, self.server, self._cancelled = folder, server, cancelled
        self.environment = {"PATH": os.defpath} | dict.fromkeys(
            ("REMIT_ARTIFACTS", "REMIT_NOTES", "TMPDIR"), str(folder)
        )

    def run(self, argv, on_output, *, stdin=b"", limit=None):
        done = subprocess.run(argv, input=stdin, capture_output=True, cwd=self.folder, env=self.environment)
        on_output(done.stdout + done.stderr)
        return Exit(done.returncode)

    def amend(self, request):
        """For a test to replace."""
        return request

    def record_usage(self, total):
        self.usage = total

    def attempt(self, *steps, api="openai-chat", budget=None, timeout=120, tools=AGENT_TOOLS, granted=None, **endpoint):
        self.server.play(*steps)
        path = self.folder / "transcript"
        path.unlink(missing_ok=True)
        self.transcript, self.stop_signal = TranscriptWriter(path), StopSignal(self._cancelled, timeout)
        work = AgentWork("Tidy up.", "scripted:small", budget=budget or Budget())
        request = Request(
            run_id="run",
            task="tidy",
            trigger="schedule",
            due_at=datetime(2027, 7, 1, 7, 0, tzinfo=UTC),
            definition=Definition(work=work, workspace=str(self.folder), timezone="Europe/Berlin"),
            authority=Authority(granted or Permissions(tools=tools, unconfined=True), os.defpath, (), "/home/nobody"),
            endpoint=replace(Endpoint("scripted", api, "small", self.server.url(api), "SOME_KEY", KEY), **endpoint),
        )
        outcome = run_agent(self.amend(request), self)
        self.transcript.close()
        self.entries = list(TranscriptReader(path).read())
        assert KEY not in f"{outcome}{self.entries}"
        assert self.usage == outcome.usage
        return outcome

    def recorded(self, kind):
        return [entry.text for entry in self.entries if entry.kind == kind]

    @property
    def touches(self):
        return len((self.folder / "touched").read_text().split()) if (self.folder / "touched").exists() else 0
