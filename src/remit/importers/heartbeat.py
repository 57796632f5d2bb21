"""Imports the heartbeats in OpenClaw's config, which are periodic agent turns, and any job's active hours."""

import re
from typing import Any

from remit.importers import schedules, work
from remit.importers.fields import JsonFields
from remit.importers.job import ParsedJobs, SourceJob, UnusableJob, short_hash, slugify
from remit.model.text.durations import parse_duration
from remit.schedule import resolve_timezone

DEFAULT_PROMPT = (
    "Work through HEARTBEAT.md in your workspace, if it is there. If nothing needs attention, say HEARTBEAT_OK."
)
SETTINGS_ELSEWHERE_NOTE = (
    "OpenClaw keeps a heartbeat's prompt, checklist and hours elsewhere. Check the task against them."
)
_TIME = re.compile(r"([01]?[0-9]|2[0-4]):([0-5][0-9])")


def read_config(parsed: ParsedJobs, document: dict[str, Any]) -> None:
    """Add a job for each heartbeat in OpenClaw's config, given whole or as its `agents` section.

    The rest of the config is never read: it is not about jobs, and holds credentials.
    """
    agents = JsonFields(document["agents"], "agents") if "agents" in document else JsonFields(document, "")
    defaults, entries = agents.section("defaults"), agents.section("entries")
    listed = [JsonFields(agent, agents.place_of(f"list[{index}]")) for index, agent in enumerate(agents.items("list"))]
    named = [(agent.stripped("id"), agent) for agent in listed] + [(name, entries.section(name)) for name in entries]
    # Once any agent has a heartbeat of its own, the defaults are only defaults.
    with_heartbeat = [(name, agent) for name, agent in named if "heartbeat" in agent]
    for name, agent in with_heartbeat or [("main", defaults)] * ("heartbeat" in defaults):
        with parsed.add_job(agent.place_of("heartbeat")) as job:
            job.name, job.import_id = slugify(f"heartbeat {name}"), short_hash("openclaw", "heartbeat", name)
            heartbeat = agent.section("heartbeat", defaults.raw("heartbeat"))
            _read_heartbeat(job, heartbeat, defaults.stripped("userTimezone"))
            work.hold_if_other_agent(job, agent.place, name)


def _read_heartbeat(job: SourceJob, heartbeat: JsonFields, user_zone: str) -> None:
    every = heartbeat.stripped("every").lower() or "30m"
    if re.fullmatch(r"0+ ?[a-z]*", every):
        job.hold(heartbeat.place_of("every"), "it was disabled")
    else:
        seconds = parse_duration(f"{every}m" if every.isdigit() else every).total_seconds()
        schedules.set_interval(job, heartbeat.place_of("every"), 1000 * int(seconds))
    timeout_ms = 1000 * heartbeat.number("timeoutSeconds")
    prompt = heartbeat.stripped("prompt") or DEFAULT_PROMPT
    work.set_prompt(job, prompt, model=heartbeat.stripped("model"), timeout_ms=timeout_ms)
    read_active_hours(job, heartbeat.section("activeHours"), user_zone)
    if not heartbeat.boolean("isolatedSession"):
        work.note_lost_conversation(job, heartbeat.place)
    if (target := heartbeat.stripped("target").lower()) not in ("", "none"):
        address = heartbeat.stripped("to")
        work.set_destination(job, heartbeat.place_of("target"), "report", target if address else "openclaw", address)
    job.note(heartbeat.place, "OpenClaw skipped a beat while HEARTBEAT.md was empty. Remit takes a turn each time.")
    job.notes += heartbeat.notes_on_unread()


def read_active_hours(job: SourceJob, hours: JsonFields, user_zone: str = "") -> None:
    """Turn a job's active hours into a precheck, so that a slot outside them is skipped with no call of the model."""
    if not hours:
        return
    start, end = _read_hhmm(hours, "start"), _read_hhmm(hours, "end")
    zone = hours.stripped("timezone") or hours.stripped("tz") or "user"
    zone = {"user": user_zone, "local": ""}.get(zone.lower(), zone)
    now = f"now=$({f'TZ={resolve_timezone(zone)} ' if zone else ''}date +%H%M)"
    job.keys["precheck"] = f'{now}; [ "$now" -ge {start} ] {"&&" if start <= end else "||"} [ "$now" -lt {end} ]'


def _read_hhmm(hours: JsonFields, key: str) -> int:
    """Return a time such as 09:30 as the number 930, to compare with `date +%H%M`."""
    if not (match := _TIME.fullmatch(hours.stripped(key))):
        raise UnusableJob(hours.place_of(key), "must be a time such as 09:00.")
    return int(match[1] + match[2])
