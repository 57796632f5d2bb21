"""The use cases for a trial: one run of a definition that has not been applied, under a grant of its own.

The definition is stored as a trial revision of the task that has its name. That task is not changed. If there is none,
the trial belongs to a task that is only tried, which no list shows, and which the real one later takes over.
"""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from remit.control.approval import approve, one_run
from remit.control.approval.offer import Offer, describe_excess
from remit.control.approval.policy_text import describe_policies
from remit.control.approval.review import Review, build_reviews, diff_definitions
from remit.control.halt import refuse_if_halted
from remit.control.runs.parameters import accept_values
from remit.control.session import Session, needs
from remit.control.tasks import plan, propose
from remit.control.tasks.plan import TaskChange
from remit.manifest.errors import raise_faults
from remit.model.access.actor import Scope
from remit.model.access.scripts import Script
from remit.model.advice import Command, next_step
from remit.model.errors import BadInput, Forbidden, NotFound, Refused
from remit.model.grants.grant import Grant
from remit.model.parameters import GivenValues
from remit.model.revision import Revision
from remit.model.run import Run, RunExtras, Trigger
from remit.model.task import Task
from remit.model.text.spelling import did_you_mean
from remit.model.text.storable import make_storable
from remit.store import Transaction

_NAMES_LISTED = 10
_POLICIES_THAT_APPLY = ("timeout", "limits", "pool", "runs on", "daily cap", "budget")


@dataclass(frozen=True)
class TrialOffer:
    """The exact definition and grant that a trial would run with."""

    offer: Offer
    """The grant. Its task is a draft with the definition to try, and is never stored."""
    is_new: bool
    """Whether no task has its name."""
    last_grant: Grant | None
    """The task's latest grant, whose changes by hand the offer carries over."""
    manifest: str | None

    @property
    def task(self) -> Task:
        return self.offer.task

    @property
    def fingerprint(self) -> str:
        """A digest of what is offered, by which a form or a program checks that it starts what it showed."""
        # A new task's id, and a schedule such as `in 20 minutes`, differ each time that they are worked out.
        text = replace(self.task.definition, schedule=None).to_text()
        task = replace(self.task, id=self.task.name, revision=replace(self.task.revision, number=0, text=text))
        return replace(self.offer, task=task).fingerprint


@dataclass(frozen=True)
class TrialReview:
    """What a person is shown before they say yes to a trial."""

    review: Review
    base: Revision | None
    """What a person last said yes to: the approved revision or, if there has been none, the last trial."""
    diff: list[str]
    """The changes since `base`."""
    seen_scripts: Sequence[Script]
    """The scripts that were shown with `base`."""


@needs(Scope.APPROVE)
def offer_from_manifest(session: Session, path: Path, name: str | None) -> TrialOffer:
    """Work out the trial of one of a manifest's tasks. With no name, that is its only new or changed task."""
    if not os.path.lexists(path):
        _refuse_task_name(session, str(path))
    reading = propose.load_manifests(session, [path])
    change = _choose_task(path, propose.plan_apply(session, reading).results, name)
    return _make_offer(session, change, change.task.source)


@needs(Scope.APPROVE)
def offer_from_keys(session: Session, name: str, keys: Mapping[str, Any]) -> TrialOffer:
    """Work out the trial of these manifest keys, in place of all that the task of this name has, if there is one."""
    with session.store.read() as tx:
        stored = tx.tasks.get_by_names(session.actor.owner, [name]).get(name)
    proposal = propose.build_proposal(session, name, keys, stored.definition if stored else None)
    with session.store.read() as tx:
        [change], faults = plan.plan_changes(session, tx, [proposal])
    raise_faults(faults[:1])
    return _make_offer(session, change, None)


@needs(Scope.APPROVE)
def review_trial(session: Session, trial: TrialOffer) -> TrialReview:
    [review] = build_reviews(session, [trial.offer])
    definition = trial.task.definition
    with session.store.read() as tx:
        seen = trial.last_grant or tx.grants.get_latest_for_trial(trial.task.id)
        base = tx.tasks.get_revision(trial.task.id, seen.revision) if seen else None
    # The rest say how a task is started, retried and reported, none of which a trial does.
    unused = dict(describe_policies(definition, session.config, tx.now)).keys() - _POLICIES_THAT_APPLY
    policies = {label: text for label, text in review.policies.items() if label not in unused}
    return TrialReview(
        replace(review, preview=None, policies=policies),
        base,
        diff_definitions(base.definition, definition) if base else [],
        seen.authority.scripts if seen else (),
    )


@needs(Scope.APPROVE)
def start_trial(
    session: Session, trial: TrialOffer, parameters: GivenValues = (), *, reserved_for: str | None = None
) -> Run:
    """Store an offer's definition and grant for one new run, and return that run.

    `reserved_for` is the id of the worker that should take the run.
    """
    name, offer = trial.task.name, trial.offer
    extras = RunExtras(parameters=accept_values(session, name, trial.task.definition, parameters), tried=trial.manifest)
    approve.check_sandbox(session, offer)
    with session.begin_change() as tx:
        if objection := describe_excess(tx.owners.get_by_name(session.actor.owner), offer):
            raise Forbidden(objection, code="beyond-bounds")
        task = _store_trial_revision(session, tx, trial)
        return one_run.grant_one_run(session, tx, task, offer.authority, Trigger.TRIAL, extras, reserved_for)


def _refuse_task_name(session: Session, name: str) -> None:
    """Raise NotFound, with the command that was meant, if a task's name was given in place of a manifest."""
    with session.store.read() as tx:
        task = tx.tasks.get_by_names(session.actor.owner, [make_storable(name)]).get(name)
    if task and session.may_read:
        meant = Command("try", shlex.quote(task.source) if task.source else "FILE", name)
        first = "" if task.source else f"Put it in one with `remit export {name} > FILE`, and change that. "
        raise NotFound(f"{name} is a task, and a trial takes a manifest. {first}" + next_step("To try it", meant))


def _choose_task(path: Path, changes: Sequence[TaskChange], name: str | None) -> TaskChange:
    by_name = {change.task.name: change for change in changes}
    if name is not None:
        if name not in by_name:
            hint = did_you_mean(name, by_name, f"It has: {_join_names(changes)}." if changes else "It has no tasks.")
            raise NotFound(f"{path} has no task named {name[:80]!r}. {hint}")
        return by_name[name]
    changed = [change for change in changes if change.change != "unchanged"]
    if len(candidates := changed or changes) == 1:
        return candidates[0]
    if not candidates:
        raise BadInput(f"{path} has no tasks.")
    state = "More than one task is new or changed" if changed else "No task is new or changed"
    raise BadInput(f"{state} in {path}, so name the one to try: {_join_names(candidates)}.")


def _join_names(changes: Sequence[TaskChange]) -> str:
    more = len(changes) - _NAMES_LISTED
    return ", ".join(change.task.name for change in changes[:_NAMES_LISTED]) + (f" and {more:,} more" * (more > 0))


def _make_offer(session: Session, change: TaskChange, manifest: str | None) -> TrialOffer:
    """Work out the grant that applying and approving the change would give, less what a trial never does."""
    session.require(Scope.START)
    before, planned = change.before, change.task
    if before and before.definition.runs_on != planned.definition.runs_on:
        raise Refused(
            f"A trial goes to the workers that take the runs of {before.name}, so it cannot change `runs_on`. "
            "Try it under another name, or apply that change first.",
            code="cannot-try",
        )
    with session.store.read() as tx:
        refuse_if_halted(session, tx)
        last_grant = tx.grants.get_latest(planned.id)
    draft = planned.with_revision(Revision(-1, planned.revision.text, session.actor.name, tx.now))
    [offer] = approve.make_offers_for_tasks(session, [draft], approve.GrantTerms())
    if objection := describe_excess(session.person, offer):
        raise Forbidden(objection, code="beyond-bounds")
    authority = replace(offer.authority, permissions=replace(offer.authority.permissions, pull_request=False))
    model_keys = tuple(key.as_unsaved() for key in offer.model_keys)
    offer = replace(offer, authority=authority, model_keys=model_keys, expires_at=None, duration=None)
    return TrialOffer(offer, before is None, last_grant, manifest)


def _store_trial_revision(session: Session, tx: Transaction, trial: TrialOffer) -> Task:
    """Store the definition to try, and return the task with that as its revision, which must not be saved."""
    owner, draft = session.actor.owner, trial.task
    stored = tx.tasks.get_by_names(owner, [draft.name]).get(draft.name)
    is_same_task = trial.is_new if stored is None else stored.id == draft.id
    if not is_same_task or tx.grants.get_latest(draft.id) != trial.last_grant:
        raise one_run.make_stale_error(draft)
    if stored and stored.definition.runs_on != draft.definition.runs_on:
        raise one_run.make_stale_error(draft)
    if not (stored := stored or tx.tasks.get_only_tried(owner, [draft.name]).get(draft.name)):
        tx.tasks.add([task := draft.as_only_tried()])
        return task
    last = tx.tasks.find_last_trial_revision(stored.id)
    if last and last.text == draft.revision.text:
        return replace(stored, revision=last)
    task = replace(stored, revision=replace(draft.revision, number=last.number - 1 if last else -1))
    tx.tasks.add_revisions([task])
    if task.is_only_tried:
        tx.tasks.save([replace(task, source=draft.source)])  # the queue finds a run's label and pool by its task
    return task
