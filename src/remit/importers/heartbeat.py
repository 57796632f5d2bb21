"""Imports the heartbeats in OpenClaw's config, which are periodic agent turns, and any job's active hours."""

import re
from typing import Any

from remit.importers import times, work
from remit.importers.fields import Fields
from remit.importers.job import Found, Job, Unusable, mark_of, slug
from remit.model.text.durations import parse_duration
from remit.schedule import resolve_timezone

PROMPT = "Work through HEARTBEAT.md in your workspace, if it is there. If nothing needs attention, say HEARTBEAT_OK."
NOT_IN_THE_JOB = "OpenClaw keeps a heartbeat's prompt, checklist and hours elsewhere. Check the task against them."
_TIME = re.compile(r"([01]?[0-9]|2[0-4]):([0-5][0-9])")


def read_config(parsed: Found, document: dict[str, Any]) -> None:
    """Add a job for each heartbeat in OpenClaw's config, given whole or as its `agents` section.

    The rest of the config is never read: it is not about jobs, and holds credentials.
    """
    agents = Fields(document["agents"], "agents") if "agents" in document else Fields(document, "")
    defaults, entries = agents.section("defaults"), agents.section("entries")
    listed = [Fields(agent, agents.at(f"list[{index}]")) for index, agent in enumerate(agents.items("list"))]
    named = [(agent.line("id"), agent) for agent in listed] + [(name, entries.section(name)) for name in entries]
    # Once any agent has a heartbeat of its own, the defaults are only defaults.
    with_heartbeat = [(name, agent) for name, agent in named if "heartbeat" in agent]
    for name, agent in with_heartbeat or [("main", defaults)] * ("heartbeat" in defaults):
        with parsed.job(agent.at("heartbeat")) as job:
            job.name, job.mark = slug(f"heartbeat {name}"), mark_of("openclaw", "heartbeat", name)
            _read_heartbeat(job, agent.section("heartbeat", defaults.take("heartbeat")), defaults.line("userTimezone"))
            work.check_agent(job, agent.place, name)


def _read_heartbeat(job: Job, heartbeat: Fields, user_zone: str) -> None:
    every = heartbeat.line("every").lower() or "30m"
    if re.fullmatch(r"0+ ?[a-z]*", every):
        job.hold(heartbeat.at("every"), "it was disabled")
    else:
        seconds = parse_duration(f"{every}m" if every.isdigit() else every).total_seconds()
        times.set_interval(job, heartbeat.at("every"), 1000 * int(seconds))
    timeout_ms = 1000 * heartbeat.number("timeoutSeconds")
    work.run_turn(job, heartbeat.line("prompt") or PROMPT, model=heartbeat.line("model"), timeout_ms=timeout_ms)
    read_active_hours(job, heartbeat.section("activeHours"), user_zone)
    if not heartbeat.flag("isolatedSession"):
        work.note_conversation(job, heartbeat.place)
    if (target := heartbeat.line("target").lower()) not in ("", "none"):
        work.deliver(job, heartbeat.at("target"), "report", target if heartbeat.line("to") else "openclaw", heartbeat.line("to"))
    job.note(heartbeat.place, "OpenClaw skipped a beat while HEARTBEAT.md was empty. Remit takes a turn each time.")
    job.notes += heartbeat.unread()


def read_active_hours(job: Job, hours: Fields, user_zone: str = "") -> None:
    """Turn a job's active hours into a precheck, so that a slot outside them is skipped with no call of the model."""
    if not hours:
        return
    start, end = _read_hhmm(hours, "start"), _read_hhmm(hours, "end")
    zone = hours.line("timezone") or hours.line("tz") or "user"
    zone = {"user": user_zone, "local": ""}.get(zone.lower(), zone)
    now = f"now=$({f'TZ={resolve_timezone(zone)} ' if zone else ''}date +%H%M)"
    job.keys["precheck"] = f'{now}; [ "$now" -ge {start} ] {"&&" if start <= end else "||"} [ "$now" -lt {end} ]'


def _read_hhmm(hours: Fields, key: str) -> int:
    """Return a time such as 09:30 as the number 930, to compare with `date +%H%M`."""
    if not (match := _TIME.fullmatch(hours.line(key))):
        raise Unusable(hours.at(key), "must be a time such as 09:00.")
    return int(match[1] + match[2])
