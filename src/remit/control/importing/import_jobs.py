"""The use case: plan, and then store."""

from dataclasses import replace

from remit.control import secrets
from remit.control.importing.earlier_imports import AS_IMPORT
from remit.control.importing.plan import Plan
from remit.control.importing.report import Report
from remit.control.session import Session, needs
from remit.control.tasks.plan import carry_out
from remit.importers import ParsedJobs
from remit.manifest.load_files import Progress
from remit.model.access.actor import Scope


@needs(Scope.WRITE)
def import_jobs(
    session: Session, origin: str, found: ParsedJobs, *, store: bool, progress: Progress | None = None
) -> Report:
    """All that can be carried over, in one transaction; or, unless `store`, only what that would do."""
    plan = Plan(session, origin, found.jobs)
    results = plan.make(progress or (lambda *_: None))
    needed = {name for each in results if each.change != "kept" for name in each.secrets}
    new = {name: value for name, value in plan.keyring.new.items() if name in needed}
    if store:
        proposals = [each.proposal for each in results if each.proposal and each.change in ("created", "changed")]
        importer = replace(session, actor=replace(session.actor, name=session.actor.name + AS_IMPORT))
        with importer.changing() as tx:
            plan.require_current(tx, [each.name for each in proposals])
            for name, value in new.items():
                secrets.keep(importer, tx, name, value)
            carry_out(importer, tx, proposals)
    return Report(results, sorted(new))
