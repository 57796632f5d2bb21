"""Sets an imported job's manifest keys for what it runs, and for where its results go."""

import re
import shlex
from datetime import timedelta
from typing import Any

from remit.importers.job import JobDestination, SourceJob, short_hash
from remit.model.text.durations import LONGEST, format_duration

_AGENT_TIMEOUT = "30m"
_LEFT_RUNNING = re.compile(r"(?<![&<>|])&(?:\s|$|\))|\b(?:nohup|setsid|disown|screen -\w*d|tmux new)")


def format_milliseconds(milliseconds: int) -> str:
    """Format milliseconds as a manifest's duration, rounded up to a second and capped at the longest allowed."""
    return format_duration(timedelta(seconds=min(-(-milliseconds // 1000), LONGEST.total_seconds())))


def set_command(
    job: SourceJob, argv: list[str], *, timeout_ms: int = 0, folder: str = "", env: dict[str, str] | None = None
) -> None:
    """Make the job run a command. It is unconfined, with all of the account's rights, as in the old scheduler."""
    job.keys |= {"shell": argv, "workspace": folder or "~"} | ({"env": env} if env else {})
    job.keys |= {
        "permissions": {"unconfined": True},
        "timeout": format_milliseconds(timeout_ms) if timeout_ms else "none",
    }
    if _LEFT_RUNNING.search(argv[-1]):
        job.note(job.place, "seems to leave a process in the background, which Remit ends when the run ends.")


def pipe_input(argv: list[str], text: str) -> list[str]:
    """Return a command that pipes `text` into `argv`, since a run's own standard input is empty."""
    return ["/bin/sh", "-c", f"printf %s {shlex.quote(text)} | {shlex.join(argv)}"] if text else argv


def set_prompt(job: SourceJob, prompt: str, *, model: str = "", timeout_ms: int = 0) -> None:
    """Make the job send a prompt to OpenClaw, as one agent turn."""
    job.keys |= {"prompt": prompt, "agent": "openclaw"} | ({"model": model} if model else {})
    job.keys |= {"workspace": "~", "permissions": {"unconfined": True}, "daily_cap": "none"}
    job.keys["timeout"] = format_milliseconds(timeout_ms) if timeout_ms else _AGENT_TIMEOUT


def hold_if_other_agent(job: SourceJob, place: str, agent: str) -> None:
    """Hold a prompt job that ran as another OpenClaw agent than the default one."""
    if "prompt" in job.keys and agent.lower() not in ("", "main"):
        job.hold(place, f"it ran as the agent {agent[:80]}, and the gateway's default agent may have other rights")


def note_lost_conversation(job: SourceJob, place: str) -> None:
    """Note that a prompt job loses the conversation that its runs shared."""
    if "prompt" in job.keys:
        job.note(place, "it ran in a standing conversation. Each run now has a fresh one.")


def set_destination(job: SourceJob, place: str, when: str, service: str, address: str = "") -> None:
    """Send the job's results to a channel named for `service` and `address`.

    Each address has its own channel, so that no result goes to a chat that it did not go to before.
    """
    notify: dict[str, Any] = job.keys.setdefault("notify", {})
    notify["when"] = when
    other_spelling = re.sub(r"[^a-z0-9]", "-", f"{service} {address}".strip().lower())[:100]
    job.destination = JobDestination(place, _name_channel(service, address), other_spelling)


def _name_channel(service: str, address: str) -> str:
    """Return a channel's name: the words of the service and the address, with dashes between them."""
    # A room, #ops or -1001, is not the person who has the same name or number.
    address = re.sub(r"^#", "channel ", re.sub(r"(?<![\w-])-(?=[0-9])", "group ", address))
    words = re.findall(r"[a-z0-9]+", f"{service} {address}".lower())
    is_told_apart = words and address.isascii()
    return "-".join(words if is_told_apart else [*(words or ["chat"]), short_hash(address)[:4]])[:100].rstrip("-")
