"""Puts the jobs in one crontab, imports it, learns each once, approves, and compares later nights with bare ones.

Run `python -m tests.differential.learning [SANDBOX] [JOB…]`. It prints each proposal, and exits 1 if fewer than 19 jobs
in 20 do confined just what they do bare.
"""

import os
import shutil
import sys
import tempfile
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pytest

from remit.control.importing.import_jobs import import_jobs
from remit.importers import crontab
from tests.differential.effects import list_differences
from tests.differential.jobs import BUSY, JOBS, ONCE_FALSE
from tests.differential.machine import OUTSIDE_TMP, JobRun, Machine
from tests.differential.services import Shop, SocketPostgres
from tests.support.learning import learn
from tests.support.programs import need_program
from tests.support.world import World

ALL_JOBS = {name: job for name, job in (ONCE_FALSE | JOBS | BUSY).items() if not job.fails}
_DATE = '#!/bin/sh\nexec /bin/date -d "$(cat ~/bin/days) days" "$@"\n'
_NO_UPDATE_CHECK = {"npm_config_update_notifier": "false"}
"""An unconfined npm would ask its registry for a newer version."""
_DAYS_BETWEEN_NIGHTS = 400
"""So that the day, the weekday, the month and the year all change."""


class Verdict(NamedTuple):
    proposal: list[str]
    fault: str | None


class CronMachine(Machine):
    """A machine whose job is one line of a crontab that it shares with others, and whose `date` can be moved."""

    def __init__(self, job, sandbox, services, world):
        job = replace(job, files={**job.files, "bin/date": _DATE}, env={**job.env, **_NO_UPDATE_CHECK})
        super().__init__(job, sandbox, OUTSIDE_TMP, services)
        self.world, self.task = world, None

    def write_crontab_lines(self):
        job = self.job
        variables = {"HOME": self.home, "PATH": self._path, "TZ": self._zone} | self._fill(job.env)
        steps = [f"cd {job.workspace}" if job.workspace != "~" else "", job.precheck, job.command]
        command = self._fill(" && ".join(filter(None, steps))).replace("%", r"\%")
        return [*(f"{name}={value}" for name, value in variables.items()), f"0 3 * * * {command}"]

    def judge(self):
        """Learn on the first night. The next nights must be as they are bare, and so must the first on another date."""
        nights = range(2, max(2, self.job.nights) + 1)
        bare = [*self._run_nights(self.run_bare, [1, *nights]), *self._run_nights(self.run_bare, [1], later=9)]
        [learning] = self._run_nights(self._learn, [1])
        if not learning.seems_well:
            return Verdict([], learning.report)
        self.world.approve(self.task)
        confined = self._run_nights(self._run_task, nights, restore=False)
        confined += self._run_nights(self._run_task, [1], later=9)
        names = ["the night of learning", *(f"night {night}" for night in nights), "the first night on another date"]
        for name, expected, night in zip(names, bare, [learning, *confined], strict=True):
            differences = list_differences(expected.after, night.after)
            if differences or night.seems_well != expected.seems_well:
                return Verdict(self._proposal, "\n".join([f"On {name}:", *differences[:5], night.report[-1000:]]))
        return Verdict(self._proposal, None)

    def _approve_task(self):
        (self.root / "remit-home").symlink_to(self.world.home.root)

    def _run_nights(self, run, nights, *, later=0, restore=True):
        if restore:
            self.restore()
        results = []
        for night in nights:
            (self.home / "bin/days").write_text(str((night - 1 + later) * _DAYS_BETWEEN_NIGHTS))
            results.append(run(night))
        return results

    def _learn(self, night):
        before = self._start_run(night)
        receipt, learned = learn(self.world, self.task, save=True)
        self._proposal = [self._shorten(each) for each in learned.permissions.in_words()] if learned.permissions else []
        after = self._read_effects(self.world.output(receipt))
        return JobRun(before, after, bool(learned.permissions), learned.obstacle or receipt["message"])

    def _run_task(self, night):
        before = self._start_run(night)
        receipt = self.world.run(self.task)
        assert receipt["sandbox"] in (self._sandbox, None), receipt
        output = self.world.output(receipt)
        report = self._shorten(f"{receipt['status']}: {receipt['message']}\n{output}")
        return JobRun(before, self._read_effects(output), receipt["status"] == "succeeded", report)

    def _shorten(self, text):
        return text.replace(str(self.home), "~").replace(str(self.root), "").replace(self.temp_prefix, "/tmp/job")


def judge_jobs(names, sandbox, database_server=None):
    """Yield each job's name and verdict."""
    with ExitStack() as stack:
        root = Path(tempfile.mkdtemp(prefix="cron-", dir=OUTSIDE_TMP)).resolve()
        stack.callback(shutil.rmtree, root)
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        for variable in [name for name in os.environ if name.startswith(("REMIT_", "XDG_"))]:
            patch.delenv(variable)
        patch.setenv("REMIT_SANDBOX", sandbox)
        patch.setenv("HOME", str(root))
        world = World(root)
        stack.callback(world.store.close)
        machines = []
        for job in map(ALL_JOBS.get, names):
            for program in job.programs.split():
                need_program(program)
            services = [Shop(database_server) if each is Shop else each() for each in job.services]
            machines.append(stack.enter_context(CronMachine(job, sandbox, services, world)))
        text = "".join(f"{line}\n" for machine in machines for line in machine.write_crontab_lines())
        report = import_jobs(world.session, "crontab", crontab.read(text.encode()), store=True)
        for name, machine, imported in zip(names, machines, report.jobs, strict=True):
            machine.task = imported.proposal.name
            patch.setenv("HOME", str(machine.home))
            patch.setenv("PATH", f"{machine.home}/bin:/usr/bin:/bin")
            yield name, machine.judge()


def main(sandbox="bubblewrap", *names):
    names, passed = names or list(ALL_JOBS), 0
    with ExitStack() as stack:
        needs_database = any(Shop in ALL_JOBS[name].services for name in names)
        server = stack.enter_context(closing(SocketPostgres())) if needs_database else None
        for name, (proposal, fault) in judge_jobs(names, sandbox, server):
            passed += not fault
            print(f"{'DIFFERS' if fault else 'same   '} {name}: {', '.join(proposal) or 'nothing'}", flush=True)
            for line in (fault or "").splitlines():
                print(f"          {line}")
    print(f"{passed} of {len(names)} jobs do under {sandbox} just what they do bare.")
    return 20 * passed < 19 * len(names)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
