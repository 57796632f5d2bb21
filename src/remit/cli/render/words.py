"""Times, sizes and states as people read them."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from remit.cli.terminal import Span
from remit.model import wording
from remit.model.grants.grant import Grant
from remit.model.ids import short
from remit.model.run import Run
from remit.model.task import State, Task

_COLOURS = {
    **dict.fromkeys(("enabled", "succeeded", "result", "recovery", "delivered"), "green"),
    **dict.fromkeys(("ready", "queued", "running", "pending"), "cyan"),
    **dict.fromkeys(("draft", "paused", "missed", "late", "cancelled", "refusal", "reminder"), "yellow"),
    **dict.fromkeys(("waiting", "retrying", "approval", "question", "proposal"), "magenta"),
    **dict.fromkeys(("watchdog", "undelivered", "dead"), "red"),
    **dict.fromkeys(("needs_attention", "attention", "failed", "failure", "denied", "ambiguous"), "red"),
}


def coloured(word: str, reason: str | None = None) -> Span:
    return (f"{word} ({reason})" if reason else str(word)), _COLOURS.get(word, "")


def state(task: Task) -> Span:
    is_also_paused = task.state is State.DRAFT and task.paused_for
    return coloured(task.state, f"{task.state_reason}, paused" if is_also_paused else task.state_reason)


def status(run: Run) -> Span:
    reason = run.outcome.reason.word if run.outcome and run.outcome.reason else None
    return coloured(run.status, f"{reason}, {run.missed_count:,} slots" if run.missed_count > 1 else reason)


def last_run(run: Run) -> list[Span]:
    return [coloured(run.status), f" {relative(run.started_at or run.due_at)}"]


def grant(found: Grant | None) -> str:
    return f"{short(found.id)}, by {found.grantor}, {local(found.granted_at)}" if found else "none"


def local(instant: datetime) -> str:
    return f"{instant.astimezone():%Y-%m-%d %H:%M:%S}"


def in_zone(instant: datetime, zone: str) -> str:
    """In a schedule's own zone and, where it differs, in this machine's."""
    there, here = instant.astimezone(ZoneInfo(zone)), instant.astimezone()
    clock = "%H:%M:%S" if there.second else "%H:%M"
    text = f"{there:%a %Y-%m-%d} {there:{clock}} {there.isoformat()[19:]}"
    return text if there.utcoffset() == here.utcoffset() else f"{text}  ({here:%a} {here:{clock}} here)"


def relative(instant: datetime) -> str:
    return wording.relative(instant, datetime.now(UTC))


def moment(instant: datetime) -> str:
    return f"{local(instant)} ({relative(instant)})"
