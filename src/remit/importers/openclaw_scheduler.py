"""Imports the jobs of openclaw-scheduler, a separate program from OpenClaw's own cron. Each is a flat JSON object."""

import shlex
import sys

from remit.importers import policies, times, work
from remit.importers.fields import Fields
from remit.importers.job import Found, Job, mark_of, slug
from remit.importers.json_job_list import identify, listed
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


def read(content: bytes) -> Found:
    parsed = Found()
    entries, envelope = listed(parse_json(content), "payload_message", "schedule_cron", "watchdog_check_cmd")
    for place, entry in entries:
        with parsed.job(place) as job:
            _read_job(job, Fields(entry, place))
    envelope.pass_over("ok", "count")
    parsed.notes += envelope.unread()
    return parsed


def _read_job(job: Job, fields: Fields) -> None:
    identify(job, _FORMAT_NAME, fields.line("id"), fields.line("name"), fields)
    _read_trigger(job, fields)
    _read_work(job, fields)
    policies.read_reliability(job, fields, "delivery_guarantee")
    policies.read_approval(job, fields, is_required=fields.flag("approval_required"), prefix="approval_")
    policies.read_verify(job, fields, "verify_timeout_s", prefix="verify_")
    policies.read_intent(job, fields, "execution_intent", "execution_read_only")
    policies.read_contract(job, fields, _read_allowed_paths(fields), prefix="contract_")
    policies.hold_for_governance(job, fields, *_GOVERNANCE_KEYS)
    job.keys |= {"pool": slug(pool)} if (pool := fields.line("resource_pool")) else {}
    if not fields.flag("enabled", True):
        job.hold(fields.at("enabled"), "it was disabled")
    if fields.flag("delete_after_run"):
        times.end_after_one_run(job, fields.at("delete_after_run"))
    elif fields.number("ttl_hours"):
        times.end_after_one_run(job, fields.at("ttl_hours"))
    fields.pass_over(*_HISTORY_KEYS)
    fields.pass_over_defaults(_DEFAULTS)
    job.notes += fields.unread()


def _read_trigger(job: Job, fields: Fields) -> None:
    kind = fields.word("schedule_kind", "cron", "at", default="at" if fields.line("schedule_at") else "cron")
    cron, zone = fields.line("schedule_cron"), fields.line("schedule_tz") or "UTC"
    if parent := fields.line("parent_id"):
        on = fields.word("trigger_on", "success", "failure", "complete", default="")
        policies.follow(job, fields, mark_of(_FORMAT_NAME, parent), on or "success", prefix="trigger_")
        if not on:
            job.hold(fields.at("trigger_on"), "it named no outcome of its parent to follow")
        if cron and cron.split() != ["0", "0", "31", "2", "*"]:
            job.note(fields.at("schedule_cron"), "is not carried over, as the job has a parent.")
    elif kind == "at":
        times.set_once(job, fields.at("schedule_at"), fields.required("schedule_at").strip())
    else:
        times.set_croner(job, fields.at("schedule_cron"), fields.required("schedule_cron"))
    job.keys["timezone"] = zone


def _read_work(job: Job, fields: Fields) -> None:
    """Read what the job runs, and where its results go: a watchdog's check, a shell command or a prompt."""
    timeout_ms = fields.number("run_timeout_ms") or 300_000
    # The kind of payload is often wrong, and the scheduler goes by the target.
    target = fields.word("session_target", "main", "isolated", "shell", default="isolated")
    fields.pass_over("payload_kind")
    if fields.word("job_type", "standard", "watchdog", default="standard") == "watchdog":
        work.run_command(job, [_SHELL, "-c", _build_watchdog_script(job, fields)], timeout_ms=min(timeout_ms, _WATCHDOG_TIMEOUT_MS))
        fields.pass_over("payload_message", "delivery_mode")
        if address := fields.line("watchdog_alert_target"):
            service = fields.line("watchdog_alert_channel")
            work.deliver(job, fields.at("watchdog_alert_target"), "report", service, address)
    else:
        message = fields.required("payload_message")
        if target == "shell":
            work.run_command(job, [_SHELL, "-c", message], timeout_ms=timeout_ms)
        else:
            work.run_turn(job, message, model=fields.line("payload_model"), timeout_ms=timeout_ms)
        policies.read_delivery(job, fields, "announce", prefix="delivery_")
    work.check_agent(job, fields.at("agent_id"), fields.line("agent_id"))
    if target == "main":
        work.note_conversation(job, fields.at("session_target"))


def _build_watchdog_script(job: Job, fields: Fields) -> str:
    """Return a script that does a watchdog job's check, and set the job's description and precheck.

    The check exits 1 if the watched work is stuck and 2 if it cannot tell. It prints a status once the work has ended.
    """
    job.keys |= {"description": f"Watches {label}."} if (label := fields.line("watchdog_target_label")) else {}
    disarm = ""
    if fields.flag("watchdog_self_destruct", True):
        job.keys["precheck"], disarm = 'test ! -e "$REMIT_NOTES/disarmed"', 'touch "$REMIT_NOTES/disarmed"; '
        job.note(
            fields.at("watchdog_self_destruct"), "once the work has ended the task skips its runs. Delete it then."
        )
    lines = [
        f"said=$(\n{fields.required('watchdog_check_cmd')}\n); code=$?",
        '[ "$code" != 2 ] || exit 0',
        f'if [ "$code" = 0 ] && grep -Eq {shlex.quote(_ENDED_STATUS)} <<< "$said"; then echo "$said"; {disarm}exit 0; fi',
    ]
    minutes, started = fields.number("watchdog_timeout_min"), fields.line("watchdog_started_at")
    if minutes and started:
        deadline = int(times.instant(fields.at("watchdog_started_at"), started).timestamp()) + 60 * minutes
        lines.append(f'[ "$(date +%s)" -lt {deadline} ] || {{ echo "Not done after {minutes} minutes."; exit 1; }}')
    return "\n".join([*lines, '[ "$code" = 0 ] || { echo "$said"; exit "$code"; }'])


def _read_allowed_paths(fields: Fields) -> list[str]:
    """Return the contract's allowed paths, which may be a list or the JSON text of one."""
    key = "contract_allowed_paths"
    value = fields.take(key)
    return Fields({key: parse_json(value or "[]") if isinstance(value, str) else value}, fields.place).texts(key)
