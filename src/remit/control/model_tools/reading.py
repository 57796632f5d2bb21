"""The handlers of the tools that show a model what a task does and what a run reported. They need `run.read`."""

from collections.abc import Iterator

from remit.control.model_tools.arguments import GetResult, GetTask
from remit.control.model_tools.results import RunResult, RunSummary, TaskSummary, TaskWork
from remit.control.session import Session, needs
from remit.engines.quoting import cut_middle, fence
from remit.model.access.actor import Scope
from remit.model.definition import AgentWork
from remit.model.errors import BadInput, NotFound
from remit.model.run import Run, Trigger
from remit.store import Transaction

_SUMMARY_BYTES = 20_000
_ACCOUNT_BYTES = 4_000
_RUNS_SEARCHED = 200
"""How far back a task's latest result is looked for, past the runs that were skipped or are still going."""


@needs(Scope.RUN_READ)
def get_task(session: Session, arguments: GetTask) -> TaskWork:
    with session.store.read() as tx:
        task = session.find_task(tx, arguments.schedule_id.strip()).as_of(tx.now)
    summary, work = TaskSummary.of(task), task.definition.work
    if isinstance(work, AgentWork):
        return TaskWork(task=summary, prompt=work.prompt, agent=work.agent, model=work.model_in_words)
    return TaskWork(task=summary, shell=work.text)


@needs(Scope.RUN_READ)
def get_result(session: Session, arguments: GetResult) -> RunResult:
    run_id, task_id = (arguments.run_id or "").strip(), (arguments.schedule_id or "").strip()
    if not (run_id or task_id):
        raise BadInput("Give run_id, or schedule_id for that task's latest result.")
    with session.store.read() as tx:
        run = session.find_run(tx, run_id) if run_id else _find_latest_result(session, tx, task_id)
    summary, account = run.outcome and run.outcome.summary, "\n".join(_describe_ending(run))
    return RunResult(
        run=RunSummary.of(run),
        summary=fence("What the run reported", cut_middle(summary, _SUMMARY_BYTES)) if summary else None,
        account=fence("How the run ended", cut_middle(account, _ACCOUNT_BYTES)) if account else None,
    )


def _find_latest_result(session: Session, tx: Transaction, name_or_id: str) -> Run:
    """Find a task's latest run that started and has finished or, failing that, its latest run.

    A trial is passed over, since it did not run the prompt that `get_task` gives.
    """
    task = session.find_task(tx, name_or_id)
    newest = tx.runs.list_newest(session.actor.owner, _RUNS_SEARCHED, task.id)
    if not (runs := [run for run in newest if run.trigger is not Trigger.TRIAL]):
        raise NotFound(f"{task.name} has no runs yet.")
    return next((run for run in runs if run.outcome and run.attempts), runs[0])


def _describe_ending(run: Run) -> Iterator[str]:
    """Yield what a receipt says beside the summary. The run chose some of those words, such as the paths."""
    if run.message:
        yield run.message
    if outcome := run.outcome:
        yield from (f"Warning: {warning}" for warning in outcome.warnings)
        yield from (f"Refused: {refusal.kind} {refusal.target}" for refusal in outcome.refusals)
        yield from (f"Asked for on GitHub: {action.headline}" for action in outcome.github_actions)
        yield from (f"Kept the file {artifact.name}" for artifact in outcome.artifacts)
