"""The heartbeats in OpenClaw's config, and the hours that a job is kept to."""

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


def read_config(found: Found, document: dict[str, Any]) -> None:
    """The whole config, or its `agents`. The rest of it is not about jobs, and holds credentials."""
    agents = Fields(document["agents"], "agents") if "agents" in document else Fields(document, "")
    defaults, entries = agents.section("defaults"), agents.section("entries")
    each = [Fields(agent, agents.at(f"list[{index}]")) for index, agent in enumerate(agents.items("list"))]
    named = [(agent.line("id"), agent) for agent in each] + [(name, entries.section(name)) for name in entries]
    # Once any agent has a heartbeat of its own, the defaults are only defaults.
    beating = [(name, agent) for name, agent in named if "heartbeat" in agent]
    for name, agent in beating or [("main", defaults)] * ("heartbeat" in defaults):
        with found.job(agent.at("heartbeat")) as job:
            job.name, job.mark = slug(f"heartbeat {name}"), mark_of("openclaw", "heartbeat", name)
            _read(job, agent.section("heartbeat", defaults.take("heartbeat")), defaults.line("userTimezone"))
            work.check_agent(job, agent.place, name)


def _read(job: Job, beat: Fields, users_zone: str) -> None:
    every = beat.line("every").lower() or "30m"
    if re.fullmatch(r"0+ ?[a-z]*", every):
        job.hold(beat.at("every"), "it was disabled")
    else:
        seconds = parse_duration(f"{every}m" if every.isdigit() else every).total_seconds()
        times.set_interval(job, beat.at("every"), 1000 * int(seconds))
    timeout_ms = 1000 * beat.number("timeoutSeconds")
    work.run_turn(job, beat.line("prompt") or PROMPT, model=beat.line("model"), timeout_ms=timeout_ms)
    read_active_hours(job, beat.section("activeHours"), users_zone)
    if not beat.flag("isolatedSession"):
        work.note_conversation(job, beat.place)
    if (target := beat.line("target").lower()) not in ("", "none"):
        work.deliver(job, beat.at("target"), "report", target if beat.line("to") else "openclaw", beat.line("to"))
    job.note(beat.place, "OpenClaw skipped a beat while HEARTBEAT.md was empty. Remit takes a turn each time.")
    job.notes += beat.unread()


def read_active_hours(job: Job, hours: Fields, users_zone: str = "") -> None:
    """As a precheck, so that a slot outside them is skipped with no call of the model."""
    if not hours:
        return
    start, end = _clock(hours, "start"), _clock(hours, "end")
    zone = hours.line("timezone") or hours.line("tz") or "user"
    zone = {"user": users_zone, "local": ""}.get(zone.lower(), zone)
    now = f"now=$({f'TZ={resolve_timezone(zone)} ' if zone else ''}date +%H%M)"
    job.keys["precheck"] = f'{now}; [ "$now" -ge {start} ] {"&&" if start <= end else "||"} [ "$now" -lt {end} ]'


def _clock(hours: Fields, key: str) -> int:
    if not (found := _TIME.fullmatch(hours.line(key))):
        raise Unusable(hours.at(key), "must be a time such as 09:00.")
    return int(found[1] + found[2])
