"""Imports the settings that openclaw-scheduler and agentcli share, such as retries, approval and sandbox contracts.

agentcli compiles to openclaw-scheduler, so the two mean the same and only name their fields differently. Each function
takes the names, or a `prefix` for them, from its caller. To hold a job is to make its task run only by hand.
"""

import os
from typing import Any, NamedTuple

from remit.importers import work
from remit.importers.fields import JsonFields
from remit.importers.job import SourceJob, UnusableJob
from remit.model.limits import RETRIES

_NOTIFY_WHEN = {"announce": "failure", "announce-always": "always", "announce-on-output": "always"}


class Intent(NamedTuple):
    """Where a job says that it is only to plan, and where that it is only to read, if it does."""

    plan_place: str | None
    read_only_place: str | None


def set_parent(job: SourceJob, fields: JsonFields, parent: str, on: str, prefix: str = "") -> None:
    """Make the job run after the one whose import id is `parent`, on the outcome `on`, with any condition and delay."""
    after: dict[str, Any] = {"on": on} | ({"each": True} if on == "failure" else {})
    if condition := fields.text(f"{prefix}condition").lstrip():
        kind, _, text = condition.partition(":")
        if not (key := {"contains": "contains", "regex": "matches"}.get(kind.lower())) or not text.strip():
            raise UnusableJob(fields.place_of(f"{prefix}condition"), "must be contains:TEXT or regex:PATTERN.")
        after[key] = text
    if delay := fields.number(f"{prefix}delay_s"):
        after["delay"] = work.format_milliseconds(1000 * delay)
    job.parent, job.keys["after"] = parent, after


def read_reliability(job: SourceJob, fields: JsonFields, guarantee_key: str) -> None:
    """Read the job's overlap policy, its retries, and whether a run that was cut off may be repeated."""
    if (overlap := fields.choice("overlap_policy", "skip", "allow", "queue", default="skip")) != "skip":
        job.keys["overlap"] = overlap
    if retries := fields.number("max_retries"):
        job.keys["retries"] = min(retries, RETRIES)
    if retries > RETRIES:
        job.note(fields.place_of("max_retries"), f"is cut to the limit of {RETRIES}.")
    if fields.choice(guarantee_key, "at-most-once", "at-least-once", default="at-most-once") == "at-least-once":
        job.keys["idempotent"] = True
        if not retries:
            job.note(
                fields.place_of(guarantee_key),
                "Remit repeats a run that was cut off only if you give the task `retries`.",
            )


def read_delivery(job: SourceJob, fields: JsonFields, default: str, prefix: str = "") -> None:
    mode = fields.choice(f"{prefix}mode", "none", *_NOTIFY_WHEN, default=default)
    service, address = fields.stripped(f"{prefix}channel"), fields.stripped(f"{prefix}to")
    if mode != "none" and address:
        work.set_destination(job, fields.place_of(f"{prefix}to"), _NOTIFY_WHEN[mode], service, address)
    elif mode != "none":
        job.keys["notify"] = {"when": _NOTIFY_WHEN[mode]}


def read_approval(job: SourceJob, fields: JsonFields, *, is_required: bool, prefix: str = "") -> None:
    timeout = fields.number(f"{prefix}timeout_s") or 3600
    at_timeout = fields.choice(f"{prefix}auto", "approve", "reject", default="reject")
    if is_required:
        job.keys |= {"approval": "required", "approval_timeout": work.format_milliseconds(1000 * timeout)}
        if at_timeout == "approve":
            job.note(
                fields.place_of(f"{prefix}auto"), "a run that nobody allows in time is now skipped, never approved."
            )


def read_verify(job: SourceJob, fields: JsonFields, timeout_key: str, prefix: str = "") -> None:
    """Read the command that checks the job's result."""
    on_failure = fields.choice(f"{prefix}on_failure", "error", "warn", default="error")
    seconds = fields.number(timeout_key)
    if not (script := fields.text(f"{prefix}shell")).strip():
        return
    if on_failure == "warn":
        script = f"(\n{script}\n) || echo 'Warning: the check failed.'"
    job.keys["verify"] = ["/bin/sh", "-c", script]
    if seconds or job.keys["timeout"] == "none":
        job.note(fields.place_of(timeout_key), "the check has no time limit of its own now, and shares the task's.")


def read_intent(fields: JsonFields, mode_key: str, read_only_key: str) -> Intent:
    mode = fields.choice(mode_key, "execute", "plan", "fire-and-forget", "background", default="execute")
    return Intent(
        fields.place_of(mode_key) if mode == "plan" else None,
        fields.place_of(read_only_key) if fields.boolean(read_only_key) else None,
    )


def read_contract(job: SourceJob, fields: JsonFields, paths: list[str], intent: Intent, prefix: str = "") -> None:
    """Read the job's sandbox contract. Its limits, or a read-only intent, confine a command and hold a prompt job."""
    sandbox = fields.choice(f"{prefix}sandbox", "none", "permissive", "strict", default="none")
    network = fields.choice(f"{prefix}network", "unrestricted", "restricted", "none", default="unrestricted")
    is_confined = sandbox == "strict" or network != "unrestricted" or bool(paths)
    if "prompt" in job.keys:
        if is_confined or fields.raw(f"{prefix}max_cost_usd") is not None:
            job.hold(fields.place, "its contract set limits, and Remit cannot hold the gateway to them")
    elif is_confined or intent.read_only_place:
        full_paths = [os.path.abspath(os.path.expanduser(path)) for path in paths]
        job.keys["permissions"] = {"network": "any" if network == "unrestricted" else "none"}
        job.keys["permissions"]["read" if intent.read_only_place else "write"] = full_paths
        hosts = " It named no hosts, so it reaches none." if network == "restricted" else ""
        if intent.read_only_place:
            limits = "it is confined: it writes nothing, and reads its folder and its allowed paths."
            job.note(intent.read_only_place, limits + hosts)
        else:
            job.note(fields.place, f"by its contract it is confined, and writes only to its allowed paths.{hosts}")
    elif sandbox == "permissive":
        job.note(fields.place_of(f"{prefix}sandbox"), "a permissive sandbox set no limits, so the task is unconfined.")
    _hold_for_intent(job, intent, has_network=network == "unrestricted")
    trust_key = f"{prefix}required_trust_level"
    if fields.stripped(f"{prefix}trust_enforcement").lower() in ("block", "strict") and fields.raw(trust_key):
        job.hold(fields.place_of(trust_key), "it ran only at a level of trust that Remit cannot check")


def _hold_for_intent(job: SourceJob, intent: Intent, *, has_network: bool) -> None:
    """Hold a job that was only to plan or only to read, unless its task is a command that can change nothing."""
    is_command = "prompt" not in job.keys
    if is_command and intent.read_only_place and not has_network:
        return
    if intent.plan_place:
        job.hold(intent.plan_place, "it was only to plan, and the task could act")
    if intent.read_only_place:
        risk = "change things over the network, which its contract leaves open" if is_command else "write"
        job.hold(intent.read_only_place, f"it was only to read, and the task could {risk}")


def hold_for_governance(job: SourceJob, fields: JsonFields, *keys: str) -> None:
    """Hold the job if any of `keys` names an identity or an authorization, which Remit cannot check."""
    for key in keys:
        if fields.raw(key):
            job.hold(fields.place_of(key), "it ran under an identity or an authorization that Remit cannot check")
