"""Sets up what confines one attempt, and afterwards reports what the attempt was refused."""

import os
import stat
import time
from contextlib import suppress
from copy import copy
from functools import partial

from remit.file_times import CLOCK_TICK
from remit.model.access.permissions import covers_path
from remit.model.confinement import Confinement
from remit.model.fast_dataclass import fast_replace
from remit.model.limits import REFUSALS
from remit.model.messages.wording import format_count
from remit.model.outcome import AttemptEnded, Outcome, Reason, Status, WatchReport
from remit.model.refusals import AcceptedRefusals
from remit.model.request import Request
from remit.runfiles.task_temp import TaskTemp
from remit.runner.attempt_files import AttemptFiles
from remit.runner.caches import cache_variables, link_granted_caches
from remit.runner.failure_hints import TAIL_BYTES, add_hints
from remit.runner.git_settings import git_variables
from remit.runner.java_folder import keep_java_in_place
from remit.runner.job import Job
from remit.sandbox.access_recorder import AccessRecorder, TrapState
from remit.sandbox.choose import choose_sandbox
from remit.sandbox.linux.placeholders import make_placeholder, remove_if_unused
from remit.sandbox.policy.listings import read_scripts
from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.policy.paths import is_within, list_entries
from remit.sandbox.policy.toolchains import toolchain_variables
from remit.sandbox.policy.variables import sandbox_variables
from remit.sandbox.port import SandboxUnavailable, private_temp_mounts
from remit.sandbox.processes.resource_monitor import stat_trees

_FLAG_BYTES = 12
"""Room for a process id or a time."""


class SandboxSetup:
    """One attempt's sandbox, its path rules, the recorder of its accesses, and its task's own /tmp and cache.

    Constructing it raises AttemptEnded if the attempt cannot be confined.
    """

    def __init__(self, job: Job, files: AttemptFiles) -> None:
        request, definition, scratch, journal = job.request, job.request.definition, files.scratch, files.journal
        self._request, self._scratch, self._began = request, scratch, time.time() - CLOCK_TICK
        self.task_temp = TaskTemp(
            f"{scratch.root}/own"
            if definition.takes_forks or request.fork_commit
            else job.home.task_temp(request.task_id)
        )
        self._short_link: str | None = None
        self.inspection_variables: dict[str, str] = {}
        """The placeholders, and the names of the trusted certificates. They take the place of the task's own `env`."""
        private = (scratch.root, files.notes, self.task_temp.cache)
        confinement = Confinement.from_definition(definition, request.authority, str(job.home.root), private)
        try:
            self.sandbox = choose_sandbox(job.sandbox)
            self.sandbox.check(confinement)
        except SandboxUnavailable as error:
            raise AttemptEnded(Reason.SANDBOX_UNAVAILABLE, error.message) from error
        written, is_hidden = request.authority.permissions.write, not self.sandbox.blind_spot
        placeholders = tuple(path for path in written if make_placeholder(path, is_hidden=is_hidden))
        own_temp = private_temp_mounts(self.sandbox, self.task_temp.temp, self.task_temp.shared_memory)
        self.path_rules = PathRules(
            fast_replace(
                confinement, own_temp=own_temp, redirects=self._redirect_agent_files(), placeholders=placeholders
            )
        )
        self.access_recorder = AccessRecorder(
            self.path_rules,
            journal,
            journal.added_paths() if journal else (),
            traps=TrapState(request.is_watched and not self.sandbox.blind_spot, set(request.assists)),
            accepted=_find_accepted_refusals(request),
        )
        self.access_recorder.read_job_text = partial(_read_job_text, request, self.path_rules)

    def for_request(self, request: Request) -> "SandboxSetup":
        """Return a copy that confines a command of the same attempt to other permissions, and records no undo.

        The copy shares this one's folders, and is neither opened nor closed.
        """
        other, recorder = copy(self), self.access_recorder
        other._request = request
        other.path_rules = PathRules(fast_replace(self.path_rules.confinement, authority=request.authority))
        other.access_recorder = AccessRecorder(
            other.path_rules, traps=recorder.traps, accepted=_find_accepted_refusals(request)
        )
        other.access_recorder.shared_memory = recorder.shared_memory
        other.access_recorder.read_job_text = recorder.read_job_text
        other._start_inspection()
        return other

    @property
    def network_variables(self) -> dict[str, str]:
        """The variables that depend on which hosts are granted."""
        return sandbox_variables(self._request.authority.permissions, has_loopback=not self.sandbox.blind_spot)

    def open(self) -> dict[str, str]:
        """Make the run's own folders, and return the environment variables that fit programs to the sandbox."""
        request, path_rules = self._request, self.path_rules
        self.task_temp.open()
        self._start_inspection()
        link_granted_caches(self.task_temp.cache, path_rules)
        as_owner = request.is_for_first_owner and not (request.definition.is_agent or request.definition.repository)
        return {
            "TMPDIR": self._make_short_temp_path(),
            **self.network_variables,
            **toolchain_variables(request.authority),
            **keep_java_in_place(path_rules),
            **cache_variables(self.task_temp.cache, path_rules),
            **git_variables(self._scratch.root, path_rules, dict(request.definition.env), as_owner=as_owner),
        }

    def close(self) -> None:
        if self._short_link:
            with suppress(OSError):
                os.unlink(self._short_link)
        self.task_temp.close(map(self.path_rules.view.mount_point_of, self.path_rules.view.host_entries))
        for path in self.path_rules.confinement.placeholders:
            remove_if_unused(path)

    def add_refusals(self, outcome: Outcome, failed_output: bytes) -> Outcome:
        """Add the refusals, the sandbox's warnings and how the run was watched. A failure also gets hints."""
        recorder, traps = self.access_recorder, self.access_recorder.traps
        if not traps.is_watched:
            recorder.record_printed_refusals()
        # No agent has been told what its precheck was refused, so that is judged as a command is.
        has_ended_at_precheck = outcome.reason in (Reason.NOTHING_TO_DO, Reason.PRECHECK_FAILED)
        refusals = recorder.list_refusals_as_of_command() if has_ended_at_precheck else recorder.refusals
        if self._request.definition.is_agent and not outcome.reason and self._request.trigger != "manual":
            refusals = tuple(
                refusal for refusal in refusals if refusal.is_tool_error or refusal.kind not in ("read", "processes")
            )
        already_listed = {(refusal.kind, refusal.target) for refusal in outcome.refusals}
        refusals = tuple(refusal for refusal in refusals if (refusal.kind, refusal.target) not in already_listed)
        assists, has_complained = tuple(sorted(traps.assists)), bool(recorder.printed_refusals.lines)
        outcome = fast_replace(
            outcome,
            refusals=(*outcome.refusals, *refusals),
            warnings=(*outcome.warnings, *self._list_warnings(has_failed=outcome.status is Status.FAILED)),
            watching=WatchReport(traps.is_watched, traps.calls, traps.interrupted, assists, has_complained),
        )
        if outcome.status is not Status.FAILED:
            return outcome
        last_output = f"{failed_output.decode(errors='replace')}\n{(outcome.summary or '')[-TAIL_BYTES:]}"
        return add_hints(outcome, last_output, recorder)

    def _start_inspection(self) -> None:
        self.inspection_variables = {}
        if self._request.authority.permissions.has_inspected_hosts:
            from remit.runner.credentials import start_inspection

            self.inspection_variables = start_inspection(self._request, self.access_recorder, self._scratch.root)

    def _list_warnings(self, *, has_failed: bool) -> list[str]:
        recorder, warnings = self.access_recorder, list(filter(None, [self.sandbox.blind_spot]))
        warnings += recorder.network_warnings
        if recorder.has_unlisted_refusals:
            warnings.append(f"Only {REFUSALS} refusals are listed.")
        if has_failed and any(refusal.target == self.path_rules.remit_home for refusal in recorder.refusals):
            warnings.append(
                f"No run may read Remit's home, {self.path_rules.remit_home}. Have the command leave it out, as with "
                "--exclude, and back it up with `remit backup`."
            )
        if protected := recorder.protected_files:
            more = f" and {len(protected) - 1:,} more" if protected[1:] else ""
            warnings.append(f"After a refusal, Remit kept it from removing or overwriting {protected[0]}{more}.")
        if (cut_short := recorder.traps.interrupted) and recorder.traps.is_watched and not recorder.journal:
            calls = format_count(cut_short, "call")
            warnings.append(f"A signal arrived during {calls} that Remit was watching, which can make a call fail.")
        if recorder.printed_refusals.lines and not (recorder.traps.is_watched or self.sandbox.blind_spot):
            warnings.append("It was not watched, and printed what reads as a refusal. Its next run will be watched.")
        if left := self._find_file_left_in_temp():
            warnings.append(f"It left {left} in its own /tmp. If another program needs it, add it to the write paths.")
        return warnings

    def _find_file_left_in_temp(self) -> str | None:
        """Find the first new entry in a manual run's own /tmp that may be meant for others: not a lock or a flag.

        Tools keep folders there too, so a folder counts only if the job names it.
        """
        own_temp = self.path_rules.view.mounted.get("/tmp") if self._request.trigger in ("manual", "trial") else None
        for entry in sorted(list_entries(own_temp), key=lambda entry: entry.name) if own_temp else ():
            with suppress(OSError):
                path, files = f"/tmp/{entry.name}", iter([entry.stat(follow_symlinks=False)])
                if entry.is_dir(follow_symlinks=False) and path in self.access_recorder.read_job_text():
                    files = stat_trees([entry.path])
                if any(map(self._is_new_product, files)):
                    return path
        return None

    def _is_new_product(self, status: os.stat_result) -> bool:
        return status.st_ctime >= self._began and stat.S_ISREG(status.st_mode) and status.st_size > _FLAG_BYTES

    def _redirect_agent_files(self) -> dict[str, str]:
        """Map a coding agent's places in the owner's home to private ones in the scratch folder.

        In a place that is granted for writing, only the agent's own files are private.
        """
        authority, redirects = self._request.authority, dict[str, str]()
        if not (program := authority.agent) or self.sandbox.blind_spot:
            return redirects
        home = authority.user_home
        hidden = [path for path in authority.permissions.write if path.startswith(f"{os.path.realpath(home)}/.")]
        for place in program.places_in_home:
            is_granted = any(covers_path(path, os.path.realpath(f"{home}/{place}")) for path in hidden)
            for name in [file for file in program.files if is_within(file, place)] if is_granted else [place]:
                folder, last = os.path.split(path_in_home := os.path.join(home, name))
                both = (path_in_home, os.path.join(os.path.realpath(folder), last))
                redirects |= dict.fromkeys(both, os.path.join(self._scratch.home, name))
        return redirects

    def _make_short_temp_path(self) -> str:
        """Return a short path for $TMPDIR, through a link if one can be made.

        A socket's path holds only about 100 bytes, and programs make theirs a few folders below $TMPDIR.
        """
        scratch = self._scratch
        if self.sandbox.blind_spot:
            return scratch.temp
        link = self.path_rules.view.host_path(scratch.short_link)
        with suppress(OSError):
            os.unlink(link)  # left by an attempt that was cut off
        try:
            os.symlink(scratch.root, link)
        except OSError:
            return scratch.temp
        self._short_link = link
        return scratch.short_link + scratch.temp.removeprefix(scratch.root)


def _read_job_text(request: Request, path_rules: PathRules) -> str:
    commands = (step.command for step in request.definition.commands.values())
    scripts = read_scripts((script.path for script in request.authority.scripts), path_rules)
    return "\n".join([*(each if isinstance(each, str) else "\n".join(each) for each in commands), scripts])


def _find_accepted_refusals(request: Request) -> AcceptedRefusals | None:
    """Return the refusals that do not fail the run, or None if its agent or its `verify` is the judge of that."""
    is_judged = not (request.definition.is_agent or request.definition.verify)
    return AcceptedRefusals(request.tolerated, request.authority.ignored) if is_judged else None
