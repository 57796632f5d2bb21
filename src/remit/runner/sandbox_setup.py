"""Sets up what confines one attempt: its sandbox, its reach, its witness and its own folders."""

import os
import stat
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from remit.model.access.permissions import covers_path
from remit.model.confinement import Confinement
from remit.model.fast_dataclass import fast_replace
from remit.model.limits import REFUSALS
from remit.model.outcome import AttemptEnded, Outcome, Reason, Status, Watching
from remit.model.refusals import Accepted
from remit.model.wording import counted
from remit.runfiles.scratch import Scratch
from remit.runfiles.task_temp import TaskTemp
from remit.runner.caches import cache_variables, link_granted_caches
from remit.runner.failure_hints import with_hints
from remit.runner.git_settings import git_variables
from remit.runner.job import Job
from remit.sandbox.access_recorder import AccessRecorder, Traps
from remit.sandbox.choose import choose_sandbox
from remit.sandbox.linux.placeholders import make_placeholder, remove_if_unused
from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.policy.paths import entries, within
from remit.sandbox.policy.toolchains import toolchain_variables
from remit.sandbox.policy.variables import sandbox_variables
from remit.sandbox.port import SandboxUnavailable, own_temp_in

if TYPE_CHECKING:
    from remit.runfiles.undo.journal import Journal

_FLAG_BYTES = 12
"""Room for a process id or a time."""
_CLOCK_TICK = 0.01
"""A file's times come from a coarser clock."""


class Confining:
    """Raises AttemptEnded if the attempt cannot be confined."""

    def __init__(self, job: Job, scratch: Scratch, notes: str, journal: "Journal | None") -> None:
        request, definition = job.request, job.request.definition
        self._request, self._scratch, self._began = request, scratch, time.time() - _CLOCK_TICK
        self.own = TaskTemp(f"{scratch.root}/own" if definition.takes_forks else job.home.task_temp(request.task_id))
        self._short_link: str | None = None
        private = (scratch.root, notes, self.own.cache)
        confinement = Confinement.of(definition, request.authority, str(job.home.root), private)
        try:
            self.sandbox = choose_sandbox(job.sandbox)
            self.sandbox.check(confinement)
        except SandboxUnavailable as error:
            raise AttemptEnded(Reason.SANDBOX_UNAVAILABLE, error.message) from error
        written, is_hidden = request.authority.permissions.write, not self.sandbox.blind_spot
        made = tuple(path for path in written if make_placeholder(path, is_hidden=is_hidden))
        own_temp = own_temp_in(self.sandbox, self.own.temp, self.own.shared_memory)
        self.reach = PathRules(
            fast_replace(confinement, own_temp=own_temp, redirects=self._redirects(), placeholders=made)
        )
        is_judged = not (definition.is_agent or definition.verify)
        self.witness = AccessRecorder(
            self.reach,
            journal,
            journal.made() if journal else (),
            traps=Traps(request.is_watched and not self.sandbox.blind_spot, set(request.assists)),
            accepted=Accepted(request.tolerated, request.authority.ignored) if is_judged else None,
        )

    def open(self) -> dict[str, str]:
        """Make the run's own folders, and give the variables that lead to them."""
        request, reach = self._request, self.reach
        self.own.open()
        link_granted_caches(self.own.cache, reach)
        as_owner = request.is_first_owners and not (request.definition.is_agent or request.definition.repository)
        return {
            "TMPDIR": self._short_way_to_temp(),
            **sandbox_variables(request.authority.permissions, has_loopback=not self.sandbox.blind_spot),
            **toolchain_variables(request.authority),
            **cache_variables(self.own.cache, reach),
            **git_variables(self._scratch.root, reach, dict(request.definition.env), as_owner=as_owner),
        }

    def close(self) -> None:
        if self._short_link:
            with suppress(OSError):
                os.unlink(self._short_link)
        self.own.close(map(self.reach.view.mount_point_of, self.reach.view.real))
        for path in self.reach.confinement.placeholders:
            remove_if_unused(path)

    def with_findings(self, outcome: Outcome, failed_output: str) -> Outcome:
        witness, traps = self.witness, self.witness.traps
        if not traps.is_watched:
            witness.refuse_printed()
        refusals = witness.refusals
        if self._request.definition.is_agent and not outcome.reason and self._request.trigger != "manual":
            refusals = tuple(each for each in refusals if each.kind not in ("read", "processes"))
        named = {(each.kind, each.target) for each in outcome.refusals}
        refusals = tuple(each for each in refusals if (each.kind, each.target) not in named)
        assists, has_complained = tuple(sorted(traps.assists)), bool(witness.complaints.lines)
        outcome = fast_replace(
            outcome,
            refusals=(*outcome.refusals, *refusals),
            warnings=(*outcome.warnings, *self._warnings(has_failed=outcome.status is Status.FAILED)),
            watching=Watching(traps.is_watched, traps.calls, traps.interrupted, assists, has_complained),
        )
        return with_hints(outcome, failed_output, witness) if outcome.status is Status.FAILED else outcome

    def _warnings(self, *, has_failed: bool) -> list[str]:
        witness, warnings = self.witness, list(filter(None, [self.sandbox.blind_spot]))
        if witness.overflowed:
            warnings.append(f"Only {REFUSALS} refusals are listed.")
        if has_failed and any(each.target == self.reach.remit_home for each in witness.refusals):
            warnings.append(
                f"No run may read Remit's home, {self.reach.remit_home}. Have the command leave it out, as with "
                "--exclude, and back it up with `remit backup`."
            )
        if protected := witness.protected:
            more = f" and {len(protected) - 1:,} more" if protected[1:] else ""
            warnings.append(f"After a refusal, Remit kept it from removing or overwriting {protected[0]}{more}.")
        if (cut_short := witness.traps.interrupted) and witness.traps.is_watched and not witness.recorder:
            calls = counted(cut_short, "call")
            warnings.append(f"A signal arrived during {calls} that Remit was watching, which can make a call fail.")
        if witness.complaints.lines and not (witness.traps.is_watched or self.sandbox.blind_spot):
            warnings.append("It was not watched, and printed what reads as a refusal. Its next run will be watched.")
        if left := self._left_in_own_temp():
            warnings.append(f"It left {left} in its own /tmp. If another program needs it, add it to the write paths.")
        return warnings

    def _left_in_own_temp(self) -> str | None:
        """In a run by hand, the first file there that may be meant for someone else: not a lock or a flag."""
        view = self.reach.view
        for seen, own in view.mounted.items() if self._request.trigger == "manual" else ():
            for entry in sorted(entries(own), key=lambda each: each.name) if seen == "/tmp" else ():
                with suppress(OSError):
                    is_new = (status := entry.stat(follow_symlinks=False)).st_ctime >= self._began
                    if is_new and stat.S_ISREG(status.st_mode) and status.st_size > _FLAG_BYTES:
                        return f"{seen}/{entry.name}"
        return None

    def _redirects(self) -> dict[str, str]:
        """In a place that is granted for writing, only the agent's own files are private."""
        authority, redirects = self._request.authority, dict[str, str]()
        if not (program := authority.agent):
            return redirects
        home = authority.user_home
        hidden = [path for path in authority.permissions.write if path.startswith(f"{os.path.realpath(home)}/.")]
        for place in program.places_in_home:
            is_granted = any(covers_path(path, os.path.realpath(f"{home}/{place}")) for path in hidden)
            for name in [each for each in program.files if within(each, place)] if is_granted else [place]:
                folder, last = os.path.split(spelled := os.path.join(home, name))
                both = (spelled, os.path.join(os.path.realpath(folder), last))
                redirects |= dict.fromkeys(both, os.path.join(self._scratch.home, name))
        return redirects

    def _short_way_to_temp(self) -> str:
        """A socket's path holds only about 100 bytes, and programs make theirs a few folders below $TMPDIR."""
        scratch = self._scratch
        if self.sandbox.blind_spot:
            return scratch.temp
        link = self.reach.view.host_path(scratch.short_link)
        with suppress(OSError):
            os.unlink(link)  # left by an attempt that was cut off
        try:
            os.symlink(scratch.root, link)
        except OSError:
            return scratch.temp
        self._short_link = link
        return scratch.short_link + scratch.temp.removeprefix(scratch.root)
