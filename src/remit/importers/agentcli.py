"""Imports the workflows of an agentcli manifest. Each task, and each task's `on_failure` handler, becomes a job."""

import os
from typing import Any

from remit.importers import policies, schedules, work
from remit.importers.fields import JsonFields
from remit.importers.job import ImportNote, ParsedJobs, SourceJob, UnusableJob, short_hash, slugify
from remit.importers.parse_json import parse_json
from remit.model.errors import BadInput

_VERSIONS = ("0.1", "0.2")
_GOVERNANCE_KEYS = ("authorization", "authorization_proof")


def read(content: bytes) -> ParsedJobs:
    parsed, document = ParsedJobs(), parse_json(content)
    manifest = JsonFields(document if isinstance(document, dict) else {}, "")
    if "workflows" not in manifest:
        raise BadInput("There are no `workflows` here.")
    if str(manifest.raw("version")).strip() not in _VERSIONS:
        parsed.notes.append(ImportNote.of("version", f"is not {' or '.join(_VERSIONS)}. Check each task with care."))
    for index, entry in enumerate(manifest.items("workflows")):
        try:
            _read_workflow(parsed, JsonFields(entry, f"workflows[{index}]"))
        except UnusableJob as error:
            with parsed.add_job(f"workflows[{index}]") as job:
                job.leave_out(error.note)
    manifest.ignore("$schema")
    parsed.notes += manifest.notes_on_unread()
    return parsed


def _read_workflow(parsed: ParsedJobs, workflow: JsonFields) -> None:
    workflow.required_text("id")
    workflow.ignore("name", "model_policy", "identity", "contract", "verify", *_GOVERNANCE_KEYS)
    for index, entry in enumerate(workflow.items("tasks")):
        place, task_id, handler = workflow.place_of(f"tasks[{index}]"), "", None
        with parsed.add_job(place) as job:
            task = JsonFields(entry, place)
            task_id, handler = task.required_text("id").strip(), task.raw("on_failure")
            _set_identity(job, workflow, task, task_id)
            _read_trigger(job, workflow, task)
            _read_task(job, workflow, task)
        if handler is not None:
            with parsed.add_job(f"{place}.on_failure") as child:
                task = JsonFields(handler, child.place)
                _set_identity(child, workflow, task, task.stripped("id") or f"{task_id}.failure")
                policies.set_parent(child, task, _import_id(workflow, task_id), "failure")
                _read_task(child, workflow, task)
    parsed.notes += workflow.notes_on_unread()


def _import_id(workflow: JsonFields, task_id: str) -> str:
    return short_hash("agentcli", workflow.stripped("id"), task_id)


def _set_identity(job: SourceJob, workflow: JsonFields, task: JsonFields, task_id: str) -> None:
    job.name, job.import_id = slugify(f"{workflow.stripped('id')} {task_id}"), _import_id(workflow, task_id)
    job.keys |= {"description": name} if (name := task.stripped("name")) else {}


def _read_trigger(job: SourceJob, workflow: JsonFields, task: JsonFields) -> None:
    schedule, trigger = task.section("schedule"), task.section("trigger")
    if bool(schedule) == bool(trigger):
        raise UnusableJob(task.place, "needs either a `schedule` or a `trigger`.")
    if schedule:
        schedules.set_croner(job, schedule.place_of("cron"), schedule.required_text("cron"))
        job.keys["timezone"] = schedule.stripped("tz") or "UTC"
    else:
        on = trigger.choice("on", "success", "failure", "complete")
        policies.set_parent(job, trigger, _import_id(workflow, trigger.required_text("parent").strip()), on)


def _read_task(job: SourceJob, workflow: JsonFields, task: JsonFields) -> None:
    """Read everything about a task but its name and its trigger. Some sections inherit from the workflow's."""

    def inherited(key: str) -> JsonFields:
        return task.section(key, workflow.raw(key))

    _read_work(job, task, workflow.raw("model_policy"))
    policies.read_reliability(job, task.section("reliability"), "guarantee")
    policies.read_delivery(job, task.section("delivery"), "none")
    _read_approval(job, task.section("approval"))
    verify = task.section("verify") if "verify" in task else inherited("verify")
    policies.read_verify(job, verify, "timeout_seconds")
    intent = policies.read_intent(task.section("intent"), "mode", "read_only")
    policies.read_contract(job, inherited("contract"), inherited("contract").texts("allowed_paths"), intent)
    policies.hold_for_governance(job, inherited("identity"), "ref", "run_as", "auth")
    for holder in (workflow, task):
        policies.hold_for_governance(job, holder, *_GOVERNANCE_KEYS)
    if not task.boolean("enabled", True):
        job.hold(task.place_of("enabled"), "it was disabled")
    if task.boolean("delete_after_run"):
        schedules.hold_if_recurring(job, task.place_of("delete_after_run"))
    job.notes += task.notes_on_unread()


def _read_work(job: SourceJob, task: JsonFields, workflow_model_policy: Any) -> None:
    """Read what the task runs: a shell command, or a prompt for OpenClaw."""
    target, timeout_ms = task.section("target"), task.section("runtime").number("timeout_ms")
    if "command" in task:
        raise UnusableJob(
            task.place_of("command"), "agentcli refuses this too. Write `shell.program` and `shell.args`."
        )
    if "shell" in task and "prompt" in task:
        raise UnusableJob(task.place, "has both `shell` and `prompt`.")
    default = "shell" if "shell" in task else "isolated"
    session = target.choice("session_target", "main", "isolated", "shell", default=default)
    target.ignore("payload_kind")
    if session == "shell":
        shell = task.section("shell")
        argv = work.pipe_input([shell.required_text("program").strip(), *shell.texts("args")], shell.text("stdin"))
        folder = shell.stripped("cwd") and os.path.abspath(os.path.expanduser(shell.stripped("cwd")))
        work.set_command(job, argv, timeout_ms=timeout_ms, folder=folder or os.getcwd(), env=shell.variables("env"))
    else:
        policy = task.section("model_policy", workflow_model_policy)
        model = policy.stripped("model") and "/".join(
            filter(None, (policy.stripped("provider"), policy.stripped("model")))
        )
        work.set_prompt(job, task.required_text("prompt"), model=model, timeout_ms=timeout_ms)
    work.hold_if_other_agent(job, target.place_of("agent_id"), target.stripped("agent_id"))
    if session == "main":
        work.note_lost_conversation(job, target.place_of("session_target"))


def _read_approval(job: SourceJob, approval: JsonFields) -> None:
    default = "manual" if approval.boolean("required") else "auto-approve"
    policy = approval.choice("policy", "manual", "auto-approve", "auto-reject", default=default)
    policies.read_approval(job, approval, is_required=policy != "auto-approve")
    if policy == "auto-reject":
        job.hold(approval.place_of("policy"), "every run of it was rejected")
