"""Imports the jobs of OpenClaw's own cron, from `jobs.json` or `openclaw cron list --json`."""

from urllib.parse import urlsplit

from remit.importers import heartbeat, schedules, work
from remit.importers.fields import JsonFields
from remit.importers.job import ImportNote, ParsedJobs, SourceJob, UnusableJob, short_hash
from remit.importers.json_job_list import list_jobs, set_identity
from remit.importers.parse_json import parse_json

_HISTORY_KEYS = ("createdAtMs", "updatedAtMs", "state", "status", "nextRunAtMs", "lastRunAtMs", "lastRunStatus")
_CONFIG_KEYS = {"agents", "defaults", "list", "entries"}
_COMMAND_TIMEOUT_MS = 600_000
_PAGING_KEYS = ("total", "offset", "limit", "nextOffset", "deliveryPreviews")


def read(content: bytes) -> ParsedJobs:
    """Parse a list of OpenClaw's jobs, or the heartbeats if the file is OpenClaw's config."""
    parsed, document = ParsedJobs(), parse_json(content)
    if isinstance(document, dict) and document.keys() & _CONFIG_KEYS and "jobs" not in document:
        heartbeat.read_config(parsed, document)
        return parsed
    entries, envelope = list_jobs(document, "payload", "schedule")
    for place, entry in entries:
        with parsed.add_job(place) as job:
            _read_job(job, JsonFields(entry, place))
    if envelope.boolean("hasMore"):
        parsed.notes.append(ImportNote.of("hasMore", "this is one page of a longer list. Import the others too."))
    envelope.ignore("version", *_PAGING_KEYS)
    parsed.notes += envelope.notes_on_unread()
    return parsed


def _read_job(job: SourceJob, fields: JsonFields) -> None:
    set_identity(job, "openclaw", fields.stripped("id") or fields.stripped("jobId"), fields.stripped("name"), fields)
    job.keys |= {"description": text} if (text := fields.stripped("description")) else {}
    _read_schedule(job, fields)
    _read_payload(job, fields.section("payload"))
    _read_delivery(job, fields)
    _read_failure_alert(job, fields)
    heartbeat.read_active_hours(job, fields.section("activeHours"))
    work.hold_if_other_agent(job, fields.place_of("agentId"), fields.stripped("agentId"))
    if fields.stripped("sessionTarget").lower() not in ("", "isolated"):
        work.note_lost_conversation(job, fields.place_of("sessionTarget"))
    if not fields.boolean("enabled", True):
        job.hold(fields.place_of("enabled"), "it was disabled")
    if fields.boolean("deleteAfterRun"):
        schedules.hold_if_recurring(job, fields.place_of("deleteAfterRun"))
    if fields.raw("trigger"):
        job.hold(fields.place_of("trigger"), "it ran only when a script of OpenClaw's said so")
    if fields.raw("pacing"):
        job.hold(fields.place_of("pacing"), "it could put off its own next run")
    if fields.boolean("idleOnly"):
        job.note(fields.place_of("idleOnly"), "a run no longer waits until the agent is idle.")
    fields.ignore(*_HISTORY_KEYS)
    fields.ignore_defaults({"wakeMode": ("now",) if "prompt" in job.keys else ("now", "next-heartbeat")})
    job.notes += fields.notes_on_unread()


def _read_schedule(job: SourceJob, fields: JsonFields) -> None:
    if isinstance(fields.raw("schedule"), str):
        return schedules.set_croner(job, fields.place_of("schedule"), fields.required_text("schedule"))
    schedule = fields.section("schedule")
    kind_by_key = {"expr": "cron", "cron": "cron", "everyMs": "every", "at": "at", "atMs": "at"}
    default_kind = next((kind for key, kind in kind_by_key.items() if key in schedule), None)
    kind = schedule.choice("kind", "cron", "every", "at", "on-exit", "stream", default=default_kind)
    if kind == "cron":
        key = "cron" if "cron" in schedule and "expr" not in schedule else "expr"
        schedules.set_croner(job, schedule.place_of(key), schedule.required_text(key))
        job.keys |= {"timezone": zone} if (zone := schedule.stripped("tz")) else {}
        schedule.ignore_defaults({"staggerMs": (0,)})
    elif kind == "every":
        schedules.set_interval(job, schedule.place_of("everyMs"), every := schedule.number("everyMs"))
        if schedule.number("anchorMs") % every:
            job.note(schedule.place_of("anchorMs"), "the interval is kept, but it now counts from midnight UTC, 1970.")
    elif kind == "at":
        key = "atMs" if "atMs" in schedule and "at" not in schedule else "at"
        schedules.set_once(job, schedule.place_of(key), schedule.required_text(key).strip())
    else:
        job.hold(schedule.place_of("kind"), f"it was started by a command that OpenClaw watched ({kind})")
    return None


def _read_payload(job: SourceJob, payload: JsonFields) -> None:
    """Read what the job runs: a command, or a prompt for OpenClaw."""
    kind_by_key = {"message": "agentTurn", "text": "systemEvent", "argv": "command"}
    default_kind = next((kind for key, kind in kind_by_key.items() if key in payload), None)
    kind = payload.choice("kind", "agentTurn", "systemEvent", "command", "heartbeat", "script", default=default_kind)
    timeout_ms = 1000 * payload.number("timeoutSeconds")
    if kind == "script":
        raise UnusableJob(payload.place_of("kind"), "a script of OpenClaw's tool calls can run only in OpenClaw.")
    if kind == "command":
        if not (argv := payload.texts("argv")):
            raise UnusableJob(payload.place_of("argv"), "is missing.")
        folder = payload.stripped("cwd")
        argv = work.pipe_input(argv, payload.text("input"))
        work.set_command(
            job, argv, timeout_ms=timeout_ms or _COMMAND_TIMEOUT_MS, folder=folder, env=payload.variables("env")
        )
        return
    key = "message" if kind == "agentTurn" else "text"
    prompt = heartbeat.DEFAULT_PROMPT if kind == "heartbeat" else payload.required_text(key)
    work.set_prompt(job, prompt, model=payload.stripped("model"), timeout_ms=timeout_ms)
    if kind == "heartbeat":
        job.note(payload.place_of("kind"), heartbeat.SETTINGS_ELSEWHERE_NOTE)
    if "toolsAllow" in payload and "*" not in payload.texts("toolsAllow"):
        job.hold(
            payload.place_of("toolsAllow"), "it could use only some tools, and Remit cannot hold the gateway to that"
        )
    if payload.boolean("skipIfScratchEmpty"):
        job.hold(
            payload.place_of("skipIfScratchEmpty"), "it ran only while its checklist in OpenClaw had something on it"
        )


def _read_delivery(job: SourceJob, fields: JsonFields) -> None:
    delivery, payload = fields.section("delivery"), fields.section("payload")
    if not delivery:
        # Older files have these in the payload, or in the job itself.
        delivery = next((part for part in (payload, fields) if "deliver" in part or "to" in part), delivery)
    is_isolated = "message" in payload and fields.stripped("sessionTarget").lower() != "main"
    is_sent = delivery.boolean("deliver", bool(delivery) or is_isolated)
    mode = delivery.choice("mode", "none", "announce", "deliver", "webhook", default="announce" if is_sent else "none")
    service, address = delivery.stripped("channel") or delivery.stripped("provider"), delivery.stripped("to")
    delivery.ignore("bestEffort", "bestEffortDeliver")
    if mode == "webhook":
        # The rest of the address may be a credential.
        work.set_destination(
            job, delivery.place_of("to"), "always", "webhook", f"{_host_of(address)}-{short_hash(address)[:4]}"
        )
    elif mode != "none":
        address = f"{address} {delivery.stripped('threadId')}".strip()
        work.set_destination(job, delivery.place, "report", service if address else "openclaw", address)


def _host_of(address: str) -> str:
    try:
        return urlsplit(address).hostname or ""
    except ValueError:
        return ""


def _read_failure_alert(job: SourceJob, fields: JsonFields) -> None:
    if fields.raw("failureAlert") is False:
        if job.destination:
            job.note(
                fields.place_of("failureAlert"), "the channel that gets its results will hear of its failures too."
            )
    elif alert := fields.section("failureAlert"):
        if after := alert.number("after"):
            job.keys.setdefault("notify", {})["after"] = after
        if not job.destination and alert.stripped("mode").lower() != "webhook" and alert.stripped("to"):
            work.set_destination(job, alert.place, "failure", alert.stripped("channel"), alert.stripped("to"))
        elif alert.stripped("to"):
            job.note(alert.place_of("to"), "is not carried over: failures go where the task's results go.")
