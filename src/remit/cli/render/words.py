"""Times, sizes and states as people read them."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from remit.cli.terminal import Span
from remit.model.durations import format_duration
from remit.model.grant import Grant
from remit.model.ids import short
from remit.model.run import Run
from remit.model.task import Task

_UNITS = (("d", 86400), ("h", 3600), ("m", 60))
_COLOURS = {
    **dict.fromkeys(("enabled", "succeeded", "result", "recovery", "delivered"), "green"),
    **dict.fromkeys(("ready", "queued", "running", "pending"), "cyan"),
    **dict.fromkeys(("draft", "paused", "missed", "cancelled", "refusal", "reminder"), "yellow"),
    **dict.fromkeys(("waiting", "retrying", "approval", "question"), "magenta"),
    **dict.fromkeys(("watchdog", "undelivered", "dead"), "red"),
    **dict.fromkeys(("needs_attention", "attention", "failed", "failure", "denied", "ambiguous"), "red"),
}


def coloured(word: str, reason: str | None = None) -> Span:
    return (f"{word} ({reason})" if reason else str(word)), _COLOURS.get(word, "")


def state(task: Task) -> Span:
    return coloured(task.state, task.state_reason)


def status(run: Run) -> Span:
    reason = run.outcome.reason.word if run.outcome and run.outcome.reason else None
    return coloured(run.status, f"{reason}, {run.missed_count:,} slots" if run.missed_count > 1 else reason)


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
    seconds = round((instant - datetime.now(UTC)).total_seconds())
    unit, size = next((each for each in _UNITS if abs(seconds) >= 2 * each[1]), ("s", 1))
    amount = f"{round(abs(seconds) / size)}{unit}"
    return "now" if not seconds else f"in {amount}" if seconds > 0 else f"{amount} ago"


def moment(instant: datetime) -> str:
    return f"{local(instant)} ({relative(instant)})"


def took(run: Run) -> str:
    if not run.started_at or not run.finished_at:
        return ""
    seconds = max(0.0, (run.finished_at - run.started_at).total_seconds())
    if seconds < 1:
        return f"{seconds * 1000:.0f}ms"
    return f"{seconds:.1f}s" if seconds < 60 else format_duration(timedelta(seconds=round(seconds)))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
