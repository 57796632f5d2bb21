"""Making drafts of another scheduler's jobs. A task that a person has approved, edited or made is never changed."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal

from remit.control import secrets
from remit.control.propose import carry_out, from_keys
from remit.control.session import Session, needs
from remit.manifest import Proposal
from remit.manifest.importers import Found, Job, Note
from remit.manifest.importers.credentials import holds_a_short_password, lift
from remit.manifest.importers.drafts import final_keys, mark_in, names_for
from remit.manifest.importers.keyring import Keyring
from remit.manifest.importers.twins import Likeness, likeness_of, recognise, unnamed
from remit.model.actor import Scope
from remit.model.chains import Links
from remit.model.definition import Definition
from remit.model.errors import BadInput, Refused, RemitError, TooLarge
from remit.model.limits import MANIFEST_EXPANDED_BYTES, MIB
from remit.model.task import State, Task
from remit.schedule.due import IN_THE_PAST, is_set_in_the_past
from remit.store import Transaction

_AS_IMPORT = " (import)"
"""After the actor's name, so that a revision says whether a person wrote it."""


@dataclass(frozen=True)
class Imported:
    job: Job
    name: str | None
    change: Literal["created", "changed", "unchanged", "kept", "left out"]
    keys: Mapping[str, Any]
    proposal: Proposal | None = None

    @property
    def secrets(self) -> list[str]:
        return list(self.keys.get("permissions", {}).get("secrets", ()))


@dataclass(frozen=True)
class Report:
    jobs: list[Imported]
    secrets: list[str]
    """Those that were not set before."""

    @property
    def manifest(self) -> dict[str, Any]:
        return {"tasks": {each.name: each.keys for each in self.jobs if each.proposal}}


@needs(Scope.WRITE)
def import_jobs(
    session: Session, origin: str, found: Found, *, store: bool, progress: Callable[[int, int], None] | None = None
) -> Report:
    """All that can be carried over, in one transaction; or, unless `store`, only what that would do."""
    plan = _Plan(session, origin, found.jobs)
    results = plan.make(progress or (lambda *_: None))
    needed = {name for each in results if each.change != "kept" for name in each.secrets}
    new = {name: value for name, value in plan.keyring.new.items() if name in needed}
    if store:
        proposals = [each.proposal for each in results if each.proposal and each.change in ("created", "changed")]
        importer = replace(session, actor=replace(session.actor, name=session.actor.name + _AS_IMPORT))
        with importer.changing() as tx:
            plan.require_current(tx, [each.name for each in proposals])
            for name, value in new.items():
                secrets.keep(importer, tx, name, value)
            carry_out(importer, tx, proposals)
    return Report(results, sorted(new))


class _Plan:
    """Made outside the transaction that stores it, which would hold up the scheduler for as long."""

    def __init__(self, session: Session, origin: str, jobs: list[Job]) -> None:
        self._session, self._origin, self._jobs = session, origin, jobs
        self._channels = {name.lower() for name in session.config.channels}
        with session.store.read() as tx:
            self._now, self._held = tx.now, tx.secrets.owned_by(session.actor.owner)
            self._tasks = {task.name: task for task in tx.tasks.owned_by(session.actor.owner)}
            # A copy of a task has its mark too, and gives way to it.
            newest_first = sorted(self._tasks.values(), key=lambda task: task.created_at, reverse=True)
            made = {task.name: _as_imported(tx, task) for task in newest_first}
            imported = {mark: name for name, definition in made.items() if (mark := mark_in(definition.description))}
            self._parents = tx.tasks.parents(session.actor.owner)
        self._reveal = cache(lambda name: secrets.reveal(session, [name])[name])
        self.keyring = Keyring(self._held, self._reveal)
        with_secrets = {mark: made[name] for mark, name in imported.items() if made[name].permissions.secrets}
        if origin == "crontab" and session.actor.holds(Scope.APPROVE) and with_secrets:
            known = {mark: likeness_of(each.to_json(), self._value_if_set) for mark, each in with_secrets.items()}
            recognise([job for job in jobs if not job.is_left_out], self._doing, known)
        self._names = names_for([job for job in jobs if not job.is_left_out], imported, self._tasks)
        claimed = {self._names.get(job.mark) for job in jobs}
        others = {name: task.definition.to_json() for name, task in self._tasks.items() if name not in claimed}
        self._same_work = {_work(keys): name for name, keys in others.items()}
        self._same_job = {_behaviour(keys): name for name, keys in others.items()}
        self._there = set(self._tasks)

    def make(self, progress: Callable[[int, int], None]) -> list[Imported]:
        usable = {self._names[job.mark]: job for job in self._jobs if not job.is_left_out}
        parents = self._parents | {
            name: self._names[job.parent]
            for name, job in usable.items()
            if job.parent in self._names and not job.held_for and self._may_change(name)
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
        if tx.tasks.by_names(owner, names) != before or tx.secrets.owned_by(owner) != self._held:
            raise Refused("Tasks or secrets changed meanwhile, so nothing was imported. Try again.", code="stale")

    def _value_if_set(self, name: str) -> str:
        try:
            return self._reveal(name)
        except RemitError:
            return ""

    def _doing(self, job: Job) -> Likeness | None:
        """None if it has no credential, or a fault, which is reported when it is settled."""
        trial = Keyring(self._held, self._reveal)
        with suppress(RemitError):
            keys = lift(final_keys(replace(job, notes=[]), self._origin, None, self._channels), "JOB", trial.keep)
            if keys["permissions"].get("secrets"):
                definition = Definition.from_text(from_keys(self._session, job.name, keys).text)
                return likeness_of(definition.to_json(), lambda name: trial.new.get(name) or self._reveal(name))
        return None

    def _may_change(self, name: str) -> bool:
        if not (task := self._tasks.get(name)):
            return True
        is_untouched = task.state is State.DRAFT and task.state_reason != "revoked"
        return is_untouched and task.revision.author.endswith(_AS_IMPORT)

    def _settled(self, job: Job, name: str, links: Links | None) -> Imported:
        try:
            keys = final_keys(job, self._origin, self._parent_of(job, name, links), self._channels)
            keys = lift(keys, re.sub(r"[^A-Z0-9]", "_", name.upper()).lstrip("_0123456789") or "JOB", self._keep)
            proposal = from_keys(self._session, name, keys)
            definition, before = Definition.from_text(proposal.text), self._tasks.get(name)
            if is_set_in_the_past(before.definition if before else None, definition, self._now):
                raise BadInput(IN_THE_PAST)
        except RemitError as error:
            job.leave_out(Note.of(job.place, error.message))
            return Imported(job, None, "left out", {})
        self._there.add(name)
        if holds_a_short_password(keys):
            job.note(job.place, "seems to hold a password that is too short to be a secret, so it stays in clear.")
        made = Imported(job, name, "created", keys, proposal)
        return self._over(made, proposal, before) if before else self._beside_others(made, definition)

    def _keep(self, name: str, value: str) -> str:
        self._session.require(Scope.APPROVE)
        return self.keyring.keep(name, value)

    def _parent_of(self, job: Job, name: str, links: Links | None) -> str | None:
        parent = self._names.get(job.parent or "")
        if job.parent and not job.held_for:
            try:
                if links:
                    links.check(name)
                if parent not in self._there:
                    raise BadInput("the job that it followed was not imported.")
            except BadInput as error:
                job.hold(job.place, error.message.rstrip("."))
        return parent

    def _over(self, made: Imported, proposal: Proposal, before: Task) -> Imported:
        if before.revision.text == proposal.text:
            return replace(made, change="unchanged")
        # Its secret may have been given a new value since, which the job's old one must not displace.
        held, wanted = set(before.definition.permissions.secrets), set(made.secrets)
        if self._may_change(before.name) and held <= wanted:
            return replace(made, change="changed")
        if (differing := sorted(held - wanted)) and wanted - held:
            why = f"the task is kept, as the job's credential is not the value of {', '.join(differing)}."
            advice = f"If the job's is the newer: remit secret set {differing[0]}"
        else:
            why = "the task differs, and is kept, as someone has worked on it since."
            advice = "To take the job as it is now, delete the task and import again."
        made.job.note(made.job.place, f"{why} {advice}")
        return replace(made, change="kept")

    def _beside_others(self, made: Imported, definition: Definition) -> Imported:
        keys = definition.to_json() if self._same_work else None
        if keys and (twin := self._same_job.pop(_behaviour(keys), None)):
            self._names[made.job.mark] = twin
            made.job.note(made.job.place, f"{twin} already does this at the same times, so there is no new task.")
            return Imported(made.job, twin, "kept", {})
        if keys and (other := self._same_work.get(_work(keys))):
            made.job.note(made.job.place, f"{other} runs the same thing. If this takes its place, delete that one.")
        return made


def _as_imported(tx: Transaction, task: Task) -> Definition:
    """An edit may have taken the mark out of the description, or changed what the task does."""
    is_unedited = task.revision.number == 1 or task.revision.author.endswith(_AS_IMPORT)
    return (task.revision if is_unedited else tx.tasks.revision(task.id, 1)).definition


def _work(keys: Mapping[str, Any]) -> str:
    return unnamed(json.dumps([keys.get("shell"), keys.get("prompt")]))


def _behaviour(keys: Mapping[str, Any]) -> str:
    return json.dumps({key: value for key, value in keys.items() if key != "description"}, sort_keys=True)
