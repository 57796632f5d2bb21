"""Formats times, states and grants as short pieces of text for the terminal."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from remit.cli.terminal import Span
from remit.model.grants.grant import Grant
from remit.model.ids import shorten_id
from remit.model.messages import wording
from remit.model.run import Run
from remit.model.task import State, Task

_COLOURS = {
    **dict.fromkeys(("enabled", "succeeded", "result", "recovery", "delivered"), "green"),
    **dict.fromkeys(("ready", "queued", "running", "pending"), "cyan"),
    **dict.fromkeys(("draft", "paused", "missed", "late", "cancelled", "refusal", "reminder", "script"), "yellow"),
    **dict.fromkeys(("waiting", "retrying", "approval", "question", "proposal"), "magenta"),
    **dict.fromkeys(("watchdog", "undelivered", "channel", "dead"), "red"),
    **dict.fromkeys(("needs_attention", "attention", "failed", "failure", "denied", "ambiguous"), "red"),
}


def colour_word(word: str, reason: str | None = None) -> Span:
    """Give a state, status or kind of notice its colour, with any reason after it in brackets."""
    return (f"{word} ({reason})" if reason else str(word)), _COLOURS.get(word, "")


def format_state(task: Task) -> Span:
    is_also_paused = task.state is State.DRAFT and task.paused_for
    return colour_word(task.state, f"{task.state_reason}, paused" if is_also_paused else task.state_reason)


def format_status(run: Run) -> Span:
    reason = run.outcome.reason.word if run.outcome and run.outcome.reason else None
    return colour_word(run.status, f"{reason}, {run.missed_count:,} slots" if run.missed_count > 1 else reason)


def format_last_run(run: Run) -> list[Span]:
    """Format a run's status and how long ago it started."""
    return [colour_word(run.status), f" {format_from_now(run.started_at or run.due_at)}"]


def format_grant(grant: Grant | None) -> str:
    if grant is None:
        return "none"
    extent = ", for this run only" if grant.run_id else ""
    return f"{shorten_id(grant.id)}, by {grant.grantor}, {format_local_time(grant.granted_at)}{extent}"


def format_local_time(instant: datetime) -> str:
    return f"{instant.astimezone():%Y-%m-%d %H:%M:%S}"


def format_in_zone(instant: datetime, zone: str) -> str:
    """Format an instant in a schedule's own zone and, where that differs, in this machine's too."""
    there, here = instant.astimezone(ZoneInfo(zone)), instant.astimezone()
    clock = "%H:%M:%S" if there.second else "%H:%M"
    text = f"{there:%a %Y-%m-%d} {there:{clock}} {there.isoformat()[19:]}"
    return text if there.utcoffset() == here.utcoffset() else f"{text}  ({here:%a} {here:{clock}} here)"


def format_from_now(instant: datetime) -> str:
    """Format an instant as its distance from now, such as "in 5m" or "3h ago"."""
    return wording.format_relative_time(instant, datetime.now(UTC))


def format_time_and_distance(instant: datetime) -> str:
    """Format an instant as the local time, with its distance from now in brackets."""
    return f"{format_local_time(instant)} ({format_from_now(instant)})"
