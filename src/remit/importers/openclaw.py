"""Imports the jobs of OpenClaw's own cron, from `jobs.json` or `openclaw cron list --json`."""

from urllib.parse import urlsplit

from remit.importers import heartbeat, times, work
from remit.importers.fields import Fields
from remit.importers.job import Found, Job, Note, Unusable, mark_of
from remit.importers.json_job_list import identify, listed
from remit.importers.parse_json import parse_json

_HISTORY_KEYS = ("createdAtMs", "updatedAtMs", "state", "status", "nextRunAtMs", "lastRunAtMs", "lastRunStatus")
_CONFIG_KEYS = {"agents", "defaults", "list", "entries"}
_COMMAND_TIMEOUT_MS = 600_000
_PAGING_KEYS = ("total", "offset", "limit", "nextOffset", "deliveryPreviews")


def read(content: bytes) -> Found:
    """Parse a list of OpenClaw's jobs, or the heartbeats if the file is OpenClaw's config."""
    parsed, document = Found(), parse_json(content)
    if isinstance(document, dict) and document.keys() & _CONFIG_KEYS and "jobs" not in document:
        heartbeat.read_config(parsed, document)
        return parsed
    entries, envelope = listed(document, "payload", "schedule")
    for place, entry in entries:
        with parsed.job(place) as job:
            _read_job(job, Fields(entry, place))
    if envelope.flag("hasMore"):
        parsed.notes.append(Note.of("hasMore", "this is one page of a longer list. Import the others too."))
    envelope.pass_over("version", *_PAGING_KEYS)
    parsed.notes += envelope.unread()
    return parsed


def _read_job(job: Job, fields: Fields) -> None:
    identify(job, "openclaw", fields.line("id") or fields.line("jobId"), fields.line("name"), fields)
    job.keys |= {"description": text} if (text := fields.line("description")) else {}
    _read_schedule(job, fields)
    _read_payload(job, fields.section("payload"))
    _read_delivery(job, fields)
    _read_failure_alert(job, fields)
    heartbeat.read_active_hours(job, fields.section("activeHours"))
    work.check_agent(job, fields.at("agentId"), fields.line("agentId"))
    if fields.line("sessionTarget").lower() not in ("", "isolated"):
        work.note_conversation(job, fields.at("sessionTarget"))
    if not fields.flag("enabled", True):
        job.hold(fields.at("enabled"), "it was disabled")
    if fields.flag("deleteAfterRun"):
        times.end_after_one_run(job, fields.at("deleteAfterRun"))
    if fields.take("trigger"):
        job.hold(fields.at("trigger"), "it ran only when a script of OpenClaw's said so")
    if fields.take("pacing"):
        job.hold(fields.at("pacing"), "it could put off its own next run")
    if fields.flag("idleOnly"):
        job.note(fields.at("idleOnly"), "a run no longer waits until the agent is idle.")
    fields.pass_over(*_HISTORY_KEYS)
    fields.pass_over_defaults({"wakeMode": ("now",) if "prompt" in job.keys else ("now", "next-heartbeat")})
    job.notes += fields.unread()


def _read_schedule(job: Job, fields: Fields) -> None:
    if isinstance(fields.take("schedule"), str):
        return times.set_croner(job, fields.at("schedule"), fields.required("schedule"))
    schedule = fields.section("schedule")
    kind_by_key = {"expr": "cron", "cron": "cron", "everyMs": "every", "at": "at", "atMs": "at"}
    default_kind = next((kind for key, kind in kind_by_key.items() if key in schedule), None)
    kind = schedule.word("kind", "cron", "every", "at", "on-exit", "stream", default=default_kind)
    if kind == "cron":
        key = "cron" if "cron" in schedule and "expr" not in schedule else "expr"
        times.set_croner(job, schedule.at(key), schedule.required(key))
        job.keys |= {"timezone": zone} if (zone := schedule.line("tz")) else {}
        schedule.pass_over_defaults({"staggerMs": (0,)})
    elif kind == "every":
        times.set_interval(job, schedule.at("everyMs"), every := schedule.number("everyMs"))
        if schedule.number("anchorMs") % every:
            job.note(schedule.at("anchorMs"), "the interval is kept, but it now counts from midnight UTC, 1970.")
    elif kind == "at":
        key = "atMs" if "atMs" in schedule and "at" not in schedule else "at"
        times.set_once(job, schedule.at(key), schedule.required(key).strip())
    else:
        job.hold(schedule.at("kind"), f"it was started by a command that OpenClaw watched ({kind})")
    return None


def _read_payload(job: Job, payload: Fields) -> None:
    """Read what the job runs: a command, or a prompt for OpenClaw."""
    kind_by_key = {"message": "agentTurn", "text": "systemEvent", "argv": "command"}
    default_kind = next((kind for key, kind in kind_by_key.items() if key in payload), None)
    kind = payload.word("kind", "agentTurn", "systemEvent", "command", "heartbeat", "script", default=default_kind)
    timeout_ms = 1000 * payload.number("timeoutSeconds")
    if kind == "script":
        raise Unusable(payload.at("kind"), "a script of OpenClaw's tool calls can run only in OpenClaw.")
    if kind == "command":
        if not (argv := payload.texts("argv")):
            raise Unusable(payload.at("argv"), "is missing.")
        folder = payload.line("cwd")
        argv = work.with_input(argv, payload.text("input"))
        work.run_command(job, argv, timeout_ms=timeout_ms or _COMMAND_TIMEOUT_MS, folder=folder, env=payload.variables("env"))
        return
    key = "message" if kind == "agentTurn" else "text"
    prompt = heartbeat.PROMPT if kind == "heartbeat" else payload.required(key)
    work.run_turn(job, prompt, model=payload.line("model"), timeout_ms=timeout_ms)
    if kind == "heartbeat":
        job.note(payload.at("kind"), heartbeat.NOT_IN_THE_JOB)
    if "toolsAllow" in payload and "*" not in payload.texts("toolsAllow"):
        job.hold(payload.at("toolsAllow"), "it could use only some tools, and Remit cannot hold the gateway to that")
    if payload.flag("skipIfScratchEmpty"):
        job.hold(payload.at("skipIfScratchEmpty"), "it ran only while its checklist in OpenClaw had something on it")


def _read_delivery(job: Job, fields: Fields) -> None:
    delivery, payload = fields.section("delivery"), fields.section("payload")
    if not delivery:
        # Older files have these in the payload, or in the job itself.
        delivery = next((part for part in (payload, fields) if "deliver" in part or "to" in part), delivery)
    is_isolated = "message" in payload and fields.line("sessionTarget").lower() != "main"
    is_sent = delivery.flag("deliver", bool(delivery) or is_isolated)
    mode = delivery.word("mode", "none", "announce", "deliver", "webhook", default="announce" if is_sent else "none")
    service, address = delivery.line("channel") or delivery.line("provider"), delivery.line("to")
    delivery.pass_over("bestEffort", "bestEffortDeliver")
    if mode == "webhook":
        # The rest of the address may be a credential.
        work.deliver(job, delivery.at("to"), "always", "webhook", f"{_host_of(address)}-{mark_of(address)[:4]}")
    elif mode != "none":
        address = f"{address} {delivery.line('threadId')}".strip()
        work.deliver(job, delivery.place, "report", service if address else "openclaw", address)


def _host_of(address: str) -> str:
    try:
        return urlsplit(address).hostname or ""
    except ValueError:
        return ""


def _read_failure_alert(job: Job, fields: Fields) -> None:
    if fields.take("failureAlert") is False:
        if job.destination:
            job.note(fields.at("failureAlert"), "the channel that gets its results will hear of its failures too.")
    elif alert := fields.section("failureAlert"):
        if after := alert.number("after"):
            job.keys.setdefault("notify", {})["after"] = after
        if not job.destination and alert.line("mode").lower() != "webhook" and alert.line("to"):
            work.deliver(job, alert.place, "failure", alert.line("channel"), alert.line("to"))
        elif alert.line("to"):
            job.note(alert.at("to"), "is not carried over: failures go where the task's results go.")
