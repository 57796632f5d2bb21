"""Imports the workflows of an agentcli manifest. Each task, and each task's `on_failure` handler, becomes a job."""

import os
from typing import Any

from remit.importers import policies, times, work
from remit.importers.fields import Fields
from remit.importers.job import Found, Job, Note, Unusable, mark_of, slug
from remit.importers.parse_json import parse_json
from remit.model.errors import BadInput

_VERSIONS = ("0.1", "0.2")
_GOVERNANCE_KEYS = ("authorization", "authorization_proof")


def read(content: bytes) -> Found:
    parsed, document = Found(), parse_json(content)
    manifest = Fields(document if isinstance(document, dict) else {}, "")
    if "workflows" not in manifest:
        raise BadInput("There are no `workflows` here.")
    if str(manifest.take("version")).strip() not in _VERSIONS:
        parsed.notes.append(Note.of("version", f"is not {' or '.join(_VERSIONS)}. Check each task with care."))
    for index, entry in enumerate(manifest.items("workflows")):
        try:
            _read_workflow(parsed, Fields(entry, f"workflows[{index}]"))
        except Unusable as fault:
            with parsed.job(f"workflows[{index}]") as job:
                job.leave_out(error.note)
    manifest.pass_over("$schema")
    parsed.notes += manifest.unread()
    return parsed


def _read_workflow(parsed: Found, workflow: Fields) -> None:
    workflow.required("id")
    workflow.pass_over("name", "model_policy", "identity", "contract", "verify", *_GOVERNANCE_KEYS)
    for index, entry in enumerate(workflow.items("tasks")):
        place, task_id, handler = workflow.at(f"tasks[{index}]"), "", None
        with parsed.job(place) as job:
            task = Fields(entry, place)
            task_id, handler = task.required("id").strip(), task.take("on_failure")
            _set_identity(job, workflow, task, task_id)
            _read_trigger(job, workflow, task)
            _read_task(job, workflow, task)
        if handler is not None:
            with parsed.job(f"{place}.on_failure") as child:
                task = Fields(handler, child.place)
                _set_identity(child, workflow, task, task.line("id") or f"{task_id}.failure")
                policies.follow(child, task, _import_id(workflow, task_id), "failure")
                _read_task(child, workflow, task)
    parsed.notes += workflow.unread()


def _import_id(workflow: Fields, task_id: str) -> str:
    return mark_of("agentcli", workflow.line("id"), task_id)


def _set_identity(job: Job, workflow: Fields, task: Fields, task_id: str) -> None:
    job.name, job.mark = slug(f"{workflow.line('id')} {task_id}"), _import_id(workflow, task_id)
    job.keys |= {"description": name} if (name := task.line("name")) else {}


def _read_trigger(job: Job, workflow: Fields, task: Fields) -> None:
    schedule, trigger = task.section("schedule"), task.section("trigger")
    if bool(schedule) == bool(trigger):
        raise Unusable(task.place, "needs either a `schedule` or a `trigger`.")
    if schedule:
        times.set_croner(job, schedule.at("cron"), schedule.required("cron"))
        job.keys["timezone"] = schedule.line("tz") or "UTC"
    else:
        on = trigger.word("on", "success", "failure", "complete")
        policies.follow(job, trigger, _import_id(workflow, trigger.required("parent").strip()), on)


def _read_task(job: Job, workflow: Fields, task: Fields) -> None:
    """Read everything about a task but its name and its trigger. Some sections inherit from the workflow's."""
    def inherited(key: str) -> Fields:
        return task.section(key, workflow.take(key))

    _read_work(job, task, workflow.take("model_policy"))
    policies.read_reliability(job, task.section("reliability"), "guarantee")
    policies.read_delivery(job, task.section("delivery"), "none")
    _read_approval(job, task.section("approval"))
    verify = task.section("verify") if "verify" in task else inherited("verify")
    policies.read_verify(job, verify, "timeout_seconds")
    policies.read_intent(job, task.section("intent"), "mode", "read_only")
    policies.read_contract(job, inherited("contract"), inherited("contract").texts("allowed_paths"))
    policies.hold_for_governance(job, inherited("identity"), "ref", "run_as", "auth")
    for holder in (workflow, task):
        policies.hold_for_governance(job, holder, *_GOVERNANCE_KEYS)
    if not task.flag("enabled", True):
        job.hold(task.at("enabled"), "it was disabled")
    if task.flag("delete_after_run"):
        times.end_after_one_run(job, task.at("delete_after_run"))
    job.notes += task.unread()


def _read_work(job: Job, task: Fields, workflow_model_policy: Any) -> None:
    """Read what the task runs: a shell command, or a prompt for OpenClaw."""
    target, timeout_ms = task.section("target"), task.section("runtime").number("timeout_ms")
    if "command" in task:
        raise Unusable(task.at("command"), "agentcli refuses this too. Write `shell.program` and `shell.args`.")
    if "shell" in task and "prompt" in task:
        raise Unusable(task.place, "has both `shell` and `prompt`.")
    default = "shell" if "shell" in task else "isolated"
    session = target.word("session_target", "main", "isolated", "shell", default=default)
    target.pass_over("payload_kind")
    if session == "shell":
        shell = task.section("shell")
        argv = work.with_input([shell.required("program").strip(), *shell.texts("args")], shell.text("stdin"))
        folder = shell.line("cwd") and os.path.abspath(os.path.expanduser(shell.line("cwd")))
        work.run_command(job, argv, timeout_ms=timeout_ms, folder=folder or os.getcwd(), env=shell.variables("env"))
    else:
        policy = task.section("model_policy", workflow_model_policy)
        model = policy.line("model") and "/".join(filter(None, (policy.line("provider"), policy.line("model"))))
        work.run_turn(job, task.required("prompt"), model=model, timeout_ms=timeout_ms)
    work.check_agent(job, target.at("agent_id"), target.line("agent_id"))
    if session == "main":
        work.note_conversation(job, target.at("session_target"))


def _read_approval(job: Job, approval: Fields) -> None:
    default = "manual" if approval.flag("required") else "auto-approve"
    policy = approval.word("policy", "manual", "auto-approve", "auto-reject", default=default)
    policies.read_approval(job, approval, is_required=policy != "auto-approve")
    if policy == "auto-reject":
        job.hold(approval.at("policy"), "every run of it was rejected")
