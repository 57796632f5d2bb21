"""Imports jobs: works out the task that each would become, and then stores the drafts and their secrets."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache

from remit.control import secrets
from remit.control.importing.existing_tasks import (
    IMPORT_AUTHOR_SUFFIX,
    Lookalikes,
    compare_with_existing,
    differs_only_in_description,
    index_by_import_id,
    is_untouched,
)
from remit.control.importing.report import ImportedJob, ImportReport
from remit.control.session import Session, needs
from remit.control.tasks.plan import apply_proposals
from remit.control.tasks.propose import build_proposal
from remit.importers import ImportNote, ParsedJobs, SourceJob
from remit.importers.credentials import extract_credentials, has_short_password
from remit.importers.drafts import build_task_keys, choose_task_names
from remit.importers.match_existing import TaskFingerprints, fingerprint_task, match_jobs_to_tasks
from remit.importers.secret_names import SecretNamer
from remit.manifest.load_files import Progress
from remit.model.access.actor import Scope
from remit.model.definition import Definition
from remit.model.errors import BadInput, Refused, RemitError, TooLarge
from remit.model.limits import MANIFEST_EXPANDED_BYTES, MIB
from remit.model.rules.chains import ChainGraph
from remit.schedule.due import IN_THE_PAST, is_set_in_the_past
from remit.store import Transaction


@needs(Scope.WRITE)
def import_jobs(
    session: Session, origin: str, parsed: ParsedJobs, *, store: bool, progress: Progress | None = None
) -> ImportReport:
    """Store a draft for each job that can be imported, in one transaction, and report what became of every job.

    `origin` names the scheduler that the jobs come from. With `store` false nothing is stored, and the report says what
    would be.
    """
    planner = _ImportPlanner(session, origin, parsed.jobs)
    results = planner.plan_jobs(progress or (lambda *_: None))
    needed = {name for result in results if result.change != "kept" for name in result.secrets}
    new_secrets = {name: value for name, value in planner.secret_namer.new.items() if name in needed}
    if store:
        proposals = [
            result.proposal for result in results if result.proposal and result.change in ("created", "changed")
        ]
        importer = replace(session, actor=replace(session.actor, name=session.actor.name + IMPORT_AUTHOR_SUFFIX))
        with importer.begin_change() as tx:
            planner.require_unchanged(tx, [proposal.name for proposal in proposals])
            for name, value in new_secrets.items():
                secrets.store_secret(importer, tx, name, value)
            apply_proposals(importer, tx, proposals)
    return ImportReport(results, sorted(new_secrets))


class _ImportPlanner:
    """Works out what each job would become, from the owner's tasks and secrets as they were when it was made.

    This is done before the transaction that stores the result, to keep that one short.
    """

    def __init__(self, session: Session, origin: str, jobs: list[SourceJob]) -> None:
        self._session, self._origin, self._jobs = session, origin, jobs
        self._channels = {channel.name.lower() for channel in session.read_channels()}
        with session.store.read() as tx:
            self._now, self._owner_secrets = tx.now, tx.secrets.get_for_owner(session.actor.owner)
            self._tasks = {task.name: task for task in tx.tasks.list_for_owner(session.actor.owner)}
            imported = index_by_import_id(tx, self._tasks.values())
            self._parents = tx.tasks.get_parent_names(session.actor.owner)
        self._reveal = cache(lambda name: secrets.reveal(session, [name])[name])
        self.secret_namer = SecretNamer(self._owner_secrets, self._reveal)
        usable = [job for job in jobs if not job.is_left_out]
        if origin == "crontab" and session.actor.has_scope(Scope.APPROVE):
            definitions = {import_id: definition for import_id, (_, definition) in imported.items()}
            self._match_by_credentials(usable, definitions)
        earlier_names = {import_id: name for import_id, (name, _) in imported.items()}
        unusable_ids = earlier_names.keys() - {job.import_id for job in usable}
        for job in (job for job in jobs if job.import_id in unusable_ids):
            job.note(job.place, f"an earlier import made {earlier_names[job.import_id]} of it. Check that task.")
        self._task_names = choose_task_names(usable, earlier_names, self._tasks)
        claimed = {self._task_names.get(job.import_id) for job in jobs}
        self._lookalikes = Lookalikes(task for task in self._tasks.values() if task.name not in claimed)
        self._available_names = set(self._tasks)

    def plan_jobs(self, progress: Progress) -> list[ImportedJob]:
        """Return what becomes of each job, in the jobs' order. Parents are planned before their children."""
        usable = {self._task_names[job.import_id]: job for job in self._jobs if not job.is_left_out}
        parents = self._parents | {
            name: self._task_names[job.parent]
            for name, job in usable.items()
            if job.parent in self._task_names and not job.hold_reasons and self._can_change(name)
        }
        links = ChainGraph(parents, {*self._tasks, *self._task_names.values()})
        results, size = {}, 0
        for name in sorted(usable, key=lambda name: len(links.list_ancestry(name))):
            results[id(usable[name])] = result = self._plan_job(usable[name], name, links if name in parents else None)
            size += len(result.proposal.text) if result.proposal else 0
            if size > MANIFEST_EXPANDED_BYTES:
                raise TooLarge(f"The tasks come to over {MANIFEST_EXPANDED_BYTES // MIB} MiB. Split the file.")
            progress(len(results), len(usable))
        return [results.get(id(job)) or ImportedJob(job, None, "left out", {}) for job in self._jobs]

    def require_unchanged(self, tx: Transaction, names: list[str]) -> None:
        """Raise Refused if the named tasks, or the owner's secrets, have changed since they were read for planning."""
        owner = self._session.actor.owner
        before = {name: self._tasks[name] for name in names if name in self._tasks}
        if tx.tasks.get_by_names(owner, names) != before or tx.secrets.get_for_owner(owner) != self._owner_secrets:
            raise Refused("Tasks or secrets changed meanwhile, so nothing was imported. Try again.", code="stale")

    def _match_by_credentials(self, jobs: list[SourceJob], imported: Mapping[str, Definition]) -> None:
        """Match crontab lines to the tasks of earlier imports by the values of their credentials.

        A line's import id leaves its credentials out, so it cannot tell apart lines that differ only in those.
        """
        fingerprints = {
            import_id: fingerprint_task(definition.to_json(), self._reveal_or_empty)
            for import_id, definition in imported.items()
            if definition.permissions.secrets
        }
        if fingerprints:
            match_jobs_to_tasks(jobs, self._fingerprint_job, fingerprints)

    def _reveal_or_empty(self, name: str) -> str:
        try:
            return self._reveal(name)
        except RemitError:
            return ""

    def _fingerprint_job(self, job: SourceJob) -> TaskFingerprints | None:
        """Fingerprint the task that a job would become, with the values of its credentials.

        Return None if it has no credential, or has a fault, which `_plan_job` reports.
        """
        trial_namer = SecretNamer(self._owner_secrets, self._reveal)
        with suppress(RemitError):
            keys = extract_credentials(
                build_task_keys(replace(job, notes=[]), self._origin, None, self._channels), "JOB", trial_namer.assign
            )
            if keys["permissions"].get("secrets"):
                definition = Definition.from_text(build_proposal(self._session, job.name, keys).text)
                return fingerprint_task(
                    definition.to_json(), lambda name: trial_namer.new.get(name) or self._reveal(name)
                )
        return None

    def _can_change(self, name: str) -> bool:
        return name not in self._tasks or is_untouched(self._tasks[name])

    def _plan_job(self, job: SourceJob, name: str, links: ChainGraph | None) -> ImportedJob:
        """Work out what one job becomes. A job with a fault is left out, with a note that says why."""
        try:
            keys = build_task_keys(job, self._origin, self._resolve_parent(job, name, links), self._channels)
            secret_stem = self._choose_secret_stem(name, keys.get("env", {}))
            keys = extract_credentials(keys, secret_stem, self._assign_secret, job.secret_variables)
            proposal = build_proposal(self._session, name, keys)
            definition, existing = Definition.from_text(proposal.text), self._tasks.get(name)
            if existing and differs_only_in_description(existing, definition):
                keys["description"] = existing.definition.description
                proposal = build_proposal(self._session, name, keys)
            if is_set_in_the_past(existing.definition if existing else None, definition, self._now):
                raise BadInput(IN_THE_PAST)
        except RemitError as error:
            job.leave_out(ImportNote.of(job.place, error.message))
            return ImportedJob(job, None, "left out", {})
        self._available_names.add(name)
        if has_short_password(keys):
            job.note(job.place, "seems to hold a password that is too short to be a secret, so it stays in clear.")
        imported = ImportedJob(job, name, "created", keys, proposal)
        if existing:
            return compare_with_existing(existing, imported, proposal.text)
        result = self._lookalikes.deduplicate(imported, definition)
        self._task_names[job.import_id] = result.name or name  # for its children to follow
        return result

    def _choose_secret_stem(self, name: str, variables: Mapping[str, str]) -> str:
        """Return how the secrets from a job's command are to start: as its task's do, or else as its name does.

        The two differ if the task has been renamed.
        """
        held = self._tasks[name].definition.permissions.secrets if name in self._tasks else ()
        matches = (re.fullmatch(r"((\w+)_SECRET)(?:_\d+)?", secret) for secret in held)
        stems = [match[2] for match in matches if match and not {match[0], match[1]} & variables.keys()]
        own = re.sub(r"[^A-Z0-9]", "_", name.upper()).lstrip("_0123456789") or "JOB"
        return stems[0] if stems and own not in stems else own

    def _assign_secret(self, name: str, value: str) -> str:
        """Return the name of the secret that is to hold a credential. Setting a secret needs the approve scope."""
        self._session.require(Scope.APPROVE)
        return self.secret_namer.assign(name, value)

    def _resolve_parent(self, job: SourceJob, name: str, links: ChainGraph | None) -> str | None:
        """Return the name of the task that the job runs after. If it cannot follow that one, it runs only by hand."""
        parent = self._task_names.get(job.parent or "")
        if job.parent and not job.hold_reasons:
            try:
                if links:
                    links.check(name)
                if parent not in self._available_names:
                    raise BadInput("the job that it followed was not imported.")
            except BadInput as error:
                job.hold(job.place, error.message.rstrip("."))
        return parent
