"""The JSON documents of runs and of what they leave: attempts, artifacts, deliveries, transcripts and undo."""

from typing import TYPE_CHECKING, Annotated, TypedDict

from remit.control.documents.common import instant
from remit.control.documents.github_actions import GitHubActionDocument, github_action
from remit.control.documents.grants import GrantDocument, grant
from remit.control.documents.scripts import ScriptChangeDocument, script_change
from remit.control.queries.inspect import Receipt
from remit.model.delivery import Delivery, DeliveryStatus
from remit.model.messages.next_start import describe_choice
from remit.model.outcome import Artifact, CloneResult, FileChanges, Outcome, Status
from remit.model.parameters import ParameterValue
from remit.model.refusals import suggest_repair
from remit.model.run import Attempt, Run, RunEvent, Trigger
from remit.model.text.durations import format_duration
from remit.model.text.formats import Instant, format_rfc3339
from remit.runfiles.transcript import EntryKind, TranscriptEntry

if TYPE_CHECKING:
    from remit.control.queries.chains import ChainTree
    from remit.control.runs.undo import UndoResult


class AttemptDocument(TypedDict):
    number: int
    status: Status
    reason: str | None
    exit_code: int | None
    started_at: Instant
    ended_at: Instant | None


def _attempt(attempt: Attempt) -> AttemptDocument:
    return {
        "number": attempt.number,
        "status": attempt.status,
        "reason": attempt.reason.word if attempt.reason else None,
        "exit_code": attempt.exit_code,
        "started_at": format_rfc3339(attempt.started_at),
        "ended_at": instant(attempt.ended_at),
    }


class WorkDocument(TypedDict):
    """What a run did in its clone. With no changes, or with a secret in them, it has no branch."""

    base: str
    base_commit: str
    branch: str | None
    commit: str | None
    fetch: Annotated[str | None, "The command that brings the branch into a checkout, on the server."]


def _work(clone: CloneResult) -> WorkDocument:
    return {
        "base": clone.base,
        "base_commit": clone.base_commit,
        "branch": clone.branch,
        "commit": clone.commit,
        "fetch": clone.fetch,
    }


class ArtifactDocument(TypedDict):
    name: str
    bytes: int
    sha256: str


def artifact(artifact: Artifact) -> ArtifactDocument:
    return {"name": artifact.name, "bytes": artifact.bytes, "sha256": artifact.sha256}


class DeliveryDocument(TypedDict):
    id: str
    to: str
    status: DeliveryStatus
    event: str
    task: str
    run: str | None
    title: str
    tries: int
    error: str | None
    created_at: Instant
    next_try_at: Instant | None
    delivered_at: Instant | None


def delivery(delivery: Delivery) -> DeliveryDocument:
    return {
        "id": delivery.id,
        "to": delivery.channel,
        "status": delivery.status,
        "event": delivery.event,
        "task": delivery.task,
        "run": delivery.run_id,
        "title": delivery.title,
        "tries": delivery.tries,
        "error": delivery.error,
        "created_at": format_rfc3339(delivery.created_at),
        "next_try_at": instant(delivery.next_try_at),
        "delivered_at": instant(delivery.delivered_at),
    }


class MomentDocument(TypedDict):
    at: Instant
    event: str
    actor: str | None


class UsageDocument(TypedDict):
    input_tokens: int
    output_tokens: int
    cost: Annotated[float | None, "Dollars. Null when the model has no known price."]


class ModelUsageDocument(UsageDocument):
    model: Annotated[str, "As `provider:name`."]


class RefusalDocument(TypedDict):
    kind: Annotated[
        str,
        "`read`, `write`, `delete`, `execute`, `host`, `setup-host`, `socket`, `listen`, `processes`, "
        "`signal` or `tool`.",
    ]
    target: str


class NextStartDocument(TypedDict):
    """A run's choice of its task's next start."""

    asked: Annotated[str, "The duration that it asked for."]
    at: Annotated[Instant | None, "The start that it got, within the bounds of `next_run`. Null if it did not count."]
    message: str


def _next_start(run: Run) -> NextStartDocument | None:
    if not (run.outcome and (chosen := run.outcome.next_start)):
        return None
    return {"asked": format_duration(chosen.asked), "at": instant(chosen.at), "message": f"It {describe_choice(run)}."}


class FileChangeDocument(TypedDict):
    path: str
    kind: str


class UndoableDocument(TypedDict):
    partial: bool
    why: list[str]


class RunDocument(TypedDict):
    """Once it has finished, this is its receipt."""

    id: str
    task: str
    task_id: str
    revision: Annotated[int, "A trial's is negative: the definitions that were only tried are counted apart."]
    grant: GrantDocument | None
    trigger: Trigger
    trial: Annotated[bool, "Whether it only tried a definition that had not been applied."]
    origin: str
    parent: str | None
    reply: Annotated[str | None, "The owner's words, if this run is a reply. `parent` is the run that it continues."]
    key: str | None
    parameters: Annotated[dict[str, ParameterValue], "The value that it had for each of its task's parameters."]
    due_at: Instant
    start_at: Instant | None
    started_at: Instant | None
    finished_at: Instant | None
    status: Status
    reason: Annotated[str | None, "One fixed word, for every final status but `succeeded`."]
    message: str | None
    repair: Annotated[str | None, "The command that would allow what was refused."]
    exit_code: int | None
    summary: str | None
    nothing_to_report: bool
    next_run: NextStartDocument | None
    times_sent_back: Annotated[int, "How often `verify` failed, and the agent went on from its output."]
    missed_count: int
    sandbox: str | None
    watched: Annotated[
        bool | None,
        "Whether its file calls were watched, which names each refusal. Null if it was unconfined, or that is unknown.",
    ]
    attempts: list[AttemptDocument]
    timeline: list[MomentDocument]
    usage: UsageDocument
    models: Annotated[list[ModelUsageDocument], "Each model that answered, with its part of the `usage`."]
    refusals: list[RefusalDocument]
    changes: list[FileChangeDocument]
    diff: str | None
    script_changes: list[ScriptChangeDocument]
    undo: UndoableDocument | None
    work: WorkDocument | None
    pull_request: Annotated[str | None, "Its link, once it is open. Until then it is among the `deliveries`."]
    github: Annotated[list[GitHubActionDocument], "What it asked for on GitHub, and what became of each."]
    artifacts: list[ArtifactDocument]
    warnings: list[str]
    deliveries: list[DeliveryDocument]


def receipt(receipt: Receipt) -> RunDocument:
    """Describe a run, finished or not."""
    run = receipt.run
    outcome = run.outcome or Outcome(usage=(run.so_far or Outcome()).usage)
    changes, work, usage = outcome.changes or FileChanges(), outcome.work, outcome.usage
    changed_files = (*(work.files if work else ()), *changes.files)
    return {
        "id": run.id,
        "task": run.task,
        "task_id": run.task_id,
        "revision": run.revision,
        "grant": grant(receipt.grant) if receipt.grant else None,
        "trigger": run.trigger,
        "trial": run.is_trial,
        "origin": run.origin,
        "parent": run.parent,
        "reply": run.extras.reply,
        "key": run.key,
        "parameters": dict(run.extras.parameters),
        "due_at": format_rfc3339(run.due_at),
        "start_at": instant(run.start_at),
        "started_at": instant(run.started_at),
        "finished_at": instant(run.finished_at),
        "status": run.status,
        "reason": outcome.reason.word if outcome.reason else None,
        "message": run.message or receipt.request or receipt.why_blocked,
        "repair": str(command) if not run.is_trial and (command := suggest_repair(outcome, run.task)) else None,
        "exit_code": outcome.exit_code,
        "summary": outcome.summary,
        "nothing_to_report": outcome.nothing_to_report,
        "next_run": _next_start(run),
        "times_sent_back": outcome.times_sent_back,
        "missed_count": run.missed_count,
        "sandbox": outcome.sandbox,
        "watched": outcome.watching.was_watched if outcome.watching else None,
        "attempts": [_attempt(attempt) for attempt in receipt.attempts],
        "timeline": [
            {"at": format_rfc3339(at), "event": event, "actor": actor} for at, event, actor in timeline(receipt)
        ],
        "usage": {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens, "cost": usage.cost},
        "models": [
            {
                "model": used.model,
                "input_tokens": used.input_tokens,
                "output_tokens": used.output_tokens,
                "cost": used.cost,
            }
            for used in usage.models
        ],
        "refusals": [{"kind": refusal.kind, "target": refusal.target} for refusal in outcome.refusals],
        "changes": [{"path": file.path, "kind": file.kind} for file in changed_files],
        "diff": (work.diff if work else "") + changes.diff or None,
        "script_changes": list(map(script_change, outcome.script_changes)),
        "undo": {"partial": bool(changes.gaps), "why": list(changes.gaps)} if outcome.changes else None,
        "work": _work(work) if work else None,
        "pull_request": receipt.pull_request.link if receipt.pull_request else None,
        "github": list(map(github_action, receipt.github_actions)),
        "artifacts": list(map(artifact, outcome.artifacts)),
        "warnings": list(outcome.warnings),
        "deliveries": list(map(delivery, receipt.deliveries)),
    }


def timeline(receipt: Receipt) -> list[RunEvent]:
    """List what has happened to a run, in order, from its firing to its end."""
    run = receipt.run
    between = [*run.extras.events]
    for attempt in receipt.attempts:
        between.append(RunEvent(attempt.started_at, "started"))
        if attempt.ended_at and (attempt is not receipt.attempts[-1] or run.so_far):
            between.append(RunEvent(attempt.ended_at, "retrying"))
    if run.cancellation:
        between.append(RunEvent(run.cancellation.at, "cancel-requested", run.cancellation.actor))
    end = [RunEvent(run.finished_at, run.status)] if run.finished_at else []
    return [RunEvent(run.created_at, "fired", run.origin), *sorted(between, key=lambda event: event.at), *end]


class EntryDocument(TypedDict):
    at: Instant
    kind: EntryKind
    text: str
    tool: str | None


def transcript_entry(entry: TranscriptEntry) -> EntryDocument:
    return {"at": format_rfc3339(entry.at), "kind": entry.kind, "text": entry.text, "tool": entry.tool}


class RunTreeDocument(TypedDict):
    id: str
    task: str
    status: Status
    reason: str | None
    children: list["RunTreeDocument"]


def run_tree(branch: "ChainTree[Run]") -> RunTreeDocument:
    """Describe a run and, nested below it, the runs of its chain that it fired."""
    run, children = branch.node, [run_tree(child) for child in branch.children]
    reason = run.outcome.reason.word if run.outcome and run.outcome.reason else None
    return {"id": run.id, "task": run.task, "status": run.status, "reason": reason, "children": children}


class LeftAloneDocument(TypedDict):
    path: str
    why: str


class UndoingDocument(TypedDict):
    run: str
    restored: list[str]
    removed: list[str]
    left_alone: list[LeftAloneDocument]
    partial: Annotated[bool, "Something that the run changed is not put back. `left_alone` and `why` say what."]
    why: list[str]


def undoing(undo: "UndoResult") -> UndoingDocument:
    """Describe what undoing a run did, or would do, to each file."""
    return {
        "run": undo.run.id,
        "restored": undo.paths("restore"),
        "removed": undo.paths("remove"),
        "left_alone": [{"path": step.path, "why": step.why or ""} for step in undo.steps if step.action == "leave"],
        "partial": undo.is_partial,
        "why": list(undo.gaps),
    }
