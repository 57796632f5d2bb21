"""Makes the run that replies to a finished agent's run, and finds the earlier runs of its conversation."""

import shlex
from contextlib import suppress
from dataclasses import replace

from remit.model.advice import Command, linked_step, next_step
from remit.model.errors import Refused
from remit.model.ids import shorten_id
from remit.model.limits import CONVERSATION_RUNS
from remit.model.run import Run, RunExtras, Trigger
from remit.model.task import State, Task
from remit.runfiles.transcript import CONVERSATION_KINDS
from remit.store import Transaction

_RUNS_LOOKED_AT = 200


def make_reply(tx: Transaction, earlier: Run, task: Task, text: str, origin: str) -> Run:
    """Make a queued run that continues `earlier`, for the caller to put through the gate. Raises Refused."""
    check_can_reply(tx, earlier, task)
    run = Run.for_task(task, Trigger.REPLY, origin, tx.now, tx.now)
    return continue_conversation(run, earlier, text)


def continue_conversation(run: Run, earlier: Run, text: str) -> Run:
    """Return a new run as the reply to `earlier`, with the same parameters, and the same issue and code to work on."""
    before = earlier.extras
    extras = RunExtras(reply=text, parameters=before.parameters, subject=before.subject, fork_commit=before.fork_commit)
    return replace(run, parent=earlier.id, extras=extras)


def find_run_to_continue(tx: Transaction, pusher: Run, task: Task, subject: str) -> Run | None:
    """Return the run that a comment on a pull request replies to, or None if no conversation there can go on.

    That is `pusher`, which last added to it, unless a later run has answered a comment without changing anything.
    """
    recent = tx.runs.list_newest(task.owner, _RUNS_LOOKED_AT, task.id)
    later = (run for run in recent if run.extras.subject == subject and run.created_at >= pusher.created_at)
    for run in (*later, pusher):
        with suppress(Refused):
            check_can_reply(tx, run, task)
            return run
    return None


def check_can_reply(tx: Transaction, run: Run, task: Task) -> None:
    """Raise Refused, with the reason, unless the run is one that a reply can continue."""
    short_id = shorten_id(run.id)
    start_afresh = next_step("To start afresh", Command("run", task.name))
    if run.is_trial:
        again = Command("try", shlex.quote(run.extras.tried), task.name) if run.extras.tried else None
        advice = next_step("To go on, change its prompt and try it again", again) if again else "Try it again instead."
        raise Refused(f"Run {short_id} was a trial, whose grant was for that one run. " + advice, code="stale-revision")
    if task.state is State.DELETED:
        raise Refused(f"{task.name} has been deleted.", code="deleted")
    if run.revision != task.revision.number:
        raise Refused(
            f"Run {short_id} is of revision {run.revision}, and {task.name} is now at revision "
            f"{task.revision.number}. A reply needs the same one. " + start_afresh,
            code="stale-revision",
        )
    if not task.definition.is_agent:
        raise Refused(f"{task.name} runs a command, so there is no agent to reply to.", code="no-conversation")
    if run.awaits_answer:
        answer = next_step("To answer its question", Command("answer", short_id, options="'TEXT'"))
        raise Refused(f"Run {short_id} has not finished. " + answer, code="live")
    if run.status.is_live:
        wait = linked_step("Wait for it to end", Command("logs", short_id, "-f"))
        raise Refused(f"Run {short_id} has not finished: it is {run.status}. " + wait, code="live")
    transcript = tx.run_files.open_transcript(run.id)
    if any(entry.kind in CONVERSATION_KINDS for entry in transcript.read()):
        return
    if run.outcome and not transcript.size and (run.outcome.usage.tokens or not run.outcome.reason):
        raise Refused(f"Retention has removed the conversation of run {short_id}. " + start_afresh, code="pruned")
    if run.is_reply and run.parent:
        start_afresh = next_step("To reply to the run before", Command("reply", shorten_id(run.parent), "'TEXT'"))
    raise Refused(f"Run {short_id} ended before its agent began. " + start_afresh, code="no-conversation")


def list_replied_runs(tx: Transaction, run: Run) -> list[Run]:
    """Return the runs that a reply continues, oldest first: as many of the latest as are used, and still on record."""
    earlier: list[Run] = []
    while run.is_reply and run.parent and len(earlier) < CONVERSATION_RUNS:
        if not (parent := tx.runs.get_by_ids([run.parent]).get(run.parent)):
            break
        earlier.append(run := parent)
    return earlier[::-1]
