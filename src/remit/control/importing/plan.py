"""What each job would become. It is worked out before the transaction that stores it, to keep that one short."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache

from remit.control import secrets
from remit.control.importing.earlier_imports import by_mark, in_place_of, is_untouched
from remit.control.importing.lookalikes import Lookalikes
from remit.control.importing.report import Imported
from remit.control.session import Session
from remit.control.tasks.propose import from_keys
from remit.importers import ImportNote, SourceJob
from remit.importers.credentials import extract_credentials, has_short_password
from remit.importers.drafts import build_task_keys, choose_task_names
from remit.importers.match_existing import TaskFingerprints, fingerprint_task, match_jobs_to_tasks
from remit.importers.secret_names import SecretNamer
from remit.manifest.load_files import Progress
from remit.model.access.actor import Scope
from remit.model.chains import Links
from remit.model.definition import Definition
from remit.model.errors import BadInput, Refused, RemitError, TooLarge
from remit.model.limits import MANIFEST_EXPANDED_BYTES, MIB
from remit.schedule.due import IN_THE_PAST, is_set_in_the_past
from remit.store import Transaction


class Plan:
    def __init__(self, session: Session, origin: str, jobs: list[SourceJob]) -> None:
        self._session, self._origin, self._jobs = session, origin, jobs
        self._channels = {name.lower() for name in session.config.channels}
        with session.store.read() as tx:
            self._now, self._held = tx.now, tx.secrets.get_for_owner(session.actor.owner)
            self._tasks = {task.name: task for task in tx.tasks.list_for_owner(session.actor.owner)}
            imported = by_mark(tx, self._tasks.values())
            self._parents = tx.tasks.get_parent_names(session.actor.owner)
        self._reveal = cache(lambda name: secrets.reveal(session, [name])[name])
        self.keyring = SecretNamer(self._held, self._reveal)
        usable = [job for job in jobs if not job.is_left_out]
        if origin == "crontab" and session.actor.holds(Scope.APPROVE):
            self._recognise(usable, {mark: definition for mark, (_, definition) in imported.items()})
        self._names = choose_task_names(usable, {mark: name for mark, (name, _) in imported.items()}, self._tasks)
        claimed = {self._names.get(job.import_id) for job in jobs}
        self._lookalikes = Lookalikes(task for task in self._tasks.values() if task.name not in claimed)
        self._there = set(self._tasks)

    def make(self, progress: Progress) -> list[Imported]:
        usable = {self._names[job.import_id]: job for job in self._jobs if not job.is_left_out}
        parents = self._parents | {
            name: self._names[job.parent]
            for name, job in usable.items()
            if job.parent in self._names and not job.hold_reasons and self._may_change(name)
        }
        links = Links(parents, {*self._tasks, *self._names.values()})
        results, size = {}, 0
        for name in sorted(usable, key=lambda name: len(links.line_to(name))):
            results[id(usable[name])] = result = self._settled(usable[name], name, links if name in parents else None)
            size += len(result.proposal.text) if result.proposal else 0
            if size > MANIFEST_EXPANDED_BYTES:
                raise TooLarge(f"The tasks come to over {MANIFEST_EXPANDED_BYTES // MIB} MiB. Split the file.")
            progress(len(results), len(usable))
        return [results.get(id(job)) or Imported(job, None, "left out", {}) for job in self._jobs]

    def require_current(self, tx: Transaction, names: list[str]) -> None:
        owner = self._session.actor.owner
        before = {name: self._tasks[name] for name in names if name in self._tasks}
        if tx.tasks.get_by_names(owner, names) != before or tx.secrets.get_for_owner(owner) != self._held:
            raise Refused("Tasks or secrets changed meanwhile, so nothing was imported. Try again.", code="stale")

    def _recognise(self, jobs: list[SourceJob], imported: Mapping[str, Definition]) -> None:
        """A line's mark leaves its credentials out, so lines that differ only in those are told apart by value."""
        with_secrets = {mark: each.to_json() for mark, each in imported.items() if each.permissions.secrets}
        if known := {mark: fingerprint_task(keys, self._value_if_set) for mark, keys in with_secrets.items()}:
            match_jobs_to_tasks(jobs, self._doing, known)

    def _value_if_set(self, name: str) -> str:
        try:
            return self._reveal(name)
        except RemitError:
            return ""

    def _doing(self, job: SourceJob) -> TaskFingerprints | None:
        """None if it has no credential, or a fault, which is reported when it is settled."""
        trial = SecretNamer(self._held, self._reveal)
        with suppress(RemitError):
            keys = extract_credentials(
                build_task_keys(replace(job, notes=[]), self._origin, None, self._channels), "JOB", trial.assign
            )
            if keys["permissions"].get("secrets"):
                definition = Definition.from_text(from_keys(self._session, job.name, keys).text)
                return fingerprint_task(definition.to_json(), lambda name: trial.new.get(name) or self._reveal(name))
        return None

    def _may_change(self, name: str) -> bool:
        return name not in self._tasks or is_untouched(self._tasks[name])

    def _settled(self, job: SourceJob, name: str, links: Links | None) -> Imported:
        try:
            keys = build_task_keys(job, self._origin, self._parent_of(job, name, links), self._channels)
            keys = extract_credentials(
                keys, re.sub(r"[^A-Z0-9]", "_", name.upper()).lstrip("_0123456789") or "JOB", self._keep
            )
            proposal = from_keys(self._session, name, keys)
            definition, before = Definition.from_text(proposal.text), self._tasks.get(name)
            if is_set_in_the_past(before.definition if before else None, definition, self._now):
                raise BadInput(IN_THE_PAST)
        except RemitError as error:
            job.leave_out(ImportNote.of(job.place, error.message))
            return Imported(job, None, "left out", {})
        self._there.add(name)
        if has_short_password(keys):
            job.note(job.place, "seems to hold a password that is too short to be a secret, so it stays in clear.")
        made = Imported(job, name, "created", keys, proposal)
        if before:
            return in_place_of(before, made, proposal.text)
        result = self._lookalikes.weigh(made, definition)
        self._names[job.import_id] = result.name or name  # for its children to follow
        return result

    def _keep(self, name: str, value: str) -> str:
        self._session.require(Scope.APPROVE)
        return self.keyring.assign(name, value)

    def _parent_of(self, job: SourceJob, name: str, links: Links | None) -> str | None:
        parent = self._names.get(job.parent or "")
        if job.parent and not job.hold_reasons:
            try:
                if links:
                    links.check(name)
                if parent not in self._there:
                    raise BadInput("the job that it followed was not imported.")
            except BadInput as error:
                job.hold(job.place, error.message.rstrip("."))
        return parent
