"""Imports the jobs of openclaw-scheduler, a separate program from OpenClaw's own cron. Each is a flat JSON object."""

import shlex
import sys

from remit.importers import policies, schedules, work
from remit.importers.fields import JsonFields
from remit.importers.job import ParsedJobs, SourceJob, short_hash, slugify
from remit.importers.json_job_list import list_jobs, set_identity
from remit.importers.parse_json import parse_json

_FORMAT_NAME = "openclaw-scheduler"
_SHELL = "/bin/zsh" if sys.platform == "darwin" else "/bin/bash"
_HISTORY_KEYS = (
    *("created_at", "updated_at", "next_run_at", "last_run_at", "last_status", "consecutive_errors", "queued_count"),
    *("origin", "delivery_opt_out_reason"),
)
_DEFAULTS = {
    "max_queued_dispatches": (25,),
    "max_pending_approvals": (10,),
    "max_trigger_fanout": (25,),
    "context_retrieval": ("none",),
    "context_retrieval_limit": (5,),
    "payload_timeout_seconds": (120,),
    "output_store_limit_bytes": (65536,),
    "output_offload_threshold_bytes": (65536,),
    "output_excerpt_limit_bytes": (65536, 2000),
    "output_summary_limit_bytes": (65536, 5000),
    "payload_scope": ("own",),
    "job_class": ("standard",),
    "shell_env_policy": ("minimal",),
    "run_now": (0,),
    "watchdog_self_destruct": (0, 1),
    "trigger_delay_s": (0,),
}
"""Settings that Remit has no key for, with the default values at which they need no note."""
_GOVERNANCE_KEYS = (
    *("identity", "identity_ref", "identity_run_as"),
    *("authorization", "authorization_ref", "authorization_proof", "authorization_proof_ref"),
)
_WATCHDOG_TIMEOUT_MS = 60_000
_ENDED_STATUS = r'"terminal": *true|"status": *"(done|error|interrupted|spawn-warning)"'


def read(content: bytes) -> ParsedJobs:
    parsed = ParsedJobs()
    entries, envelope = list_jobs(parse_json(content), "payload_message", "schedule_cron", "watchdog_check_cmd")
    for place, entry in entries:
        with parsed.add_job(place) as job:
            _read_job(job, JsonFields(entry, place))
    envelope.ignore("ok", "count")
    parsed.notes += envelope.notes_on_unread()
    return parsed


def _read_job(job: SourceJob, fields: JsonFields) -> None:
    set_identity(job, _FORMAT_NAME, fields.stripped("id"), fields.stripped("name"), fields)
    _read_trigger(job, fields)
    _read_work(job, fields)
    policies.read_reliability(job, fields, "delivery_guarantee")
    policies.read_approval(job, fields, is_required=fields.boolean("approval_required"), prefix="approval_")
    policies.read_verify(job, fields, "verify_timeout_s", prefix="verify_")
    intent = policies.read_intent(fields, "execution_intent", "execution_read_only")
    policies.read_contract(job, fields, _read_allowed_paths(fields), intent, prefix="contract_")
    policies.hold_for_governance(job, fields, *_GOVERNANCE_KEYS)
    job.keys |= {"pool": slugify(pool)} if (pool := fields.stripped("resource_pool")) else {}
    if not fields.boolean("enabled", True):
        job.hold(fields.place_of("enabled"), "it was disabled")
    if fields.boolean("delete_after_run"):
        schedules.hold_if_recurring(job, fields.place_of("delete_after_run"))
    elif fields.number("ttl_hours"):
        schedules.hold_if_recurring(job, fields.place_of("ttl_hours"))
    fields.ignore(*_HISTORY_KEYS)
    fields.ignore_defaults(_DEFAULTS)
    job.notes += fields.notes_on_unread()


def _read_trigger(job: SourceJob, fields: JsonFields) -> None:
    kind = fields.choice("schedule_kind", "cron", "at", default="at" if fields.stripped("schedule_at") else "cron")
    cron, zone = fields.stripped("schedule_cron"), fields.stripped("schedule_tz") or "UTC"
    if parent := fields.stripped("parent_id"):
        on = fields.choice("trigger_on", "success", "failure", "complete", default="")
        policies.set_parent(job, fields, short_hash(_FORMAT_NAME, parent), on or "success", prefix="trigger_")
        if not on:
            job.hold(fields.place_of("trigger_on"), "it named no outcome of its parent to follow")
        if cron and cron.split() != ["0", "0", "31", "2", "*"]:
            job.note(fields.place_of("schedule_cron"), "is not carried over, as the job has a parent.")
    elif kind == "at":
        schedules.set_once(job, fields.place_of("schedule_at"), fields.required_text("schedule_at").strip())
    else:
        schedules.set_croner(job, fields.place_of("schedule_cron"), fields.required_text("schedule_cron"))
    job.keys["timezone"] = zone


def _read_work(job: SourceJob, fields: JsonFields) -> None:
    """Read what the job runs, and where its results go: a watchdog's check, a shell command or a prompt."""
    timeout_ms = fields.number("run_timeout_ms") or 300_000
    # The kind of payload is often wrong, and the scheduler goes by the target.
    target = fields.choice("session_target", "main", "isolated", "shell", default="isolated")
    fields.ignore("payload_kind")
    if fields.choice("job_type", "standard", "watchdog", default="standard") == "watchdog":
        work.set_command(
            job, [_SHELL, "-c", _build_watchdog_script(job, fields)], timeout_ms=min(timeout_ms, _WATCHDOG_TIMEOUT_MS)
        )
        fields.ignore("payload_message", "delivery_mode")
        if address := fields.stripped("watchdog_alert_target"):
            service = fields.stripped("watchdog_alert_channel")
            work.set_destination(job, fields.place_of("watchdog_alert_target"), "report", service, address)
    else:
        message = fields.required_text("payload_message")
        if target == "shell":
            work.set_command(job, [_SHELL, "-c", message], timeout_ms=timeout_ms)
        else:
            work.set_prompt(job, message, model=fields.stripped("payload_model"), timeout_ms=timeout_ms)
        policies.read_delivery(job, fields, "announce", prefix="delivery_")
    work.hold_if_other_agent(job, fields.place_of("agent_id"), fields.stripped("agent_id"))
    if target == "main":
        work.note_lost_conversation(job, fields.place_of("session_target"))


def _build_watchdog_script(job: SourceJob, fields: JsonFields) -> str:
    """Return a script that does a watchdog job's check, and set the job's description and precheck.

    The check exits 1 if the watched work is stuck and 2 if it cannot tell. It prints a status once the work has ended.
    """
    job.keys |= {"description": f"Watches {label}."} if (label := fields.stripped("watchdog_target_label")) else {}
    disarm = ""
    if fields.boolean("watchdog_self_destruct", True):
        job.keys["precheck"], disarm = 'test ! -e "$REMIT_NOTES/disarmed"', 'touch "$REMIT_NOTES/disarmed"; '
        job.note(
            fields.place_of("watchdog_self_destruct"),
            "once the work has ended the task skips its runs. Delete it then.",
        )
    ended = shlex.quote(_ENDED_STATUS)
    lines = [
        f"said=$(\n{fields.required_text('watchdog_check_cmd')}\n); code=$?",
        '[ "$code" != 2 ] || exit 0',
        f'if [ "$code" = 0 ] && grep -Eq {ended} <<< "$said"; then echo "$said"; {disarm}exit 0; fi',
    ]
    minutes, started = fields.number("watchdog_timeout_min"), fields.stripped("watchdog_started_at")
    if minutes and started:
        started_at = schedules.parse_timestamp(fields.place_of("watchdog_started_at"), started)
        deadline = int(started_at.timestamp()) + 60 * minutes
        lines.append(f'[ "$(date +%s)" -lt {deadline} ] || {{ echo "Not done after {minutes} minutes."; exit 1; }}')
    return "\n".join([*lines, '[ "$code" = 0 ] || { echo "$said"; exit "$code"; }'])


def _read_allowed_paths(fields: JsonFields) -> list[str]:
    """Return the contract's allowed paths, which may be a list or the JSON text of one."""
    key = "contract_allowed_paths"
    value = fields.raw(key)
    return JsonFields({key: parse_json(value or "[]") if isinstance(value, str) else value}, fields.place).texts(key)
