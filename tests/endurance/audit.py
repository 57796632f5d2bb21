"""Holds the effects against the receipts. Each check gives a line for each breach."""

from collections import Counter

from tests.endurance.load import CHILDREN, TOLD

_FAILURES = {"failed", "denied", "ambiguous"}
_FIRES = {"success": {"succeeded"}, "failure": _FAILURES, "complete": {"succeeded", *_FAILURES}}


def repeats(seen):
    begun, ended, failed = seen.times("begun"), seen.times("ended"), seen.times("failed")
    for run in seen.runs:
        # Only a failure that the command itself wrote down allows another attempt.
        allowed = 3 if run.task == "idempotent" else 1 + failed[run.id] * (run.task == "retried")
        # An attempt whose runner died before it read its job began nothing, and gets one more.
        is_within = begun[run.id] <= min(allowed, run.attempts) and run.attempts <= allowed + run.extras.had_spare_retry
        if not (is_within and (ended[run.id] <= 1 or run.task == "idempotent")):
            yield f"{run.task} {run.id} began {begun[run.id]} and ended {ended[run.id]} of {run.attempts} attempts"
    starts = (line.split() for line in set(seen.lines["begun"]))
    slots = Counter((task, due) for _, task, due in starts if task in seen.slots or task == "edited")
    events = Counter(line.split()[1] for line in seen.lines["events"] if line.split()[1:])
    yield from (f"{what} ran {count} times" for what, count in (slots + events).items() if count > 1)
    yield from (f"{task} ran beside more runs than it may" for task in seen.lines["over"])


def outcomes(seen):
    begun, ended, failed = seen.times("begun"), seen.times("ended"), seen.times("failed")
    yield from (f"{run_id} has no receipt" for run_id in begun.keys() - {run.id for run in seen.runs})
    for run in seen.runs:
        if run.id in ended:
            honest = {"succeeded"}
        elif run.id in begun:
            honest = {"failed"} if failed[run.id] == begun[run.id] else set()
        else:
            honest = {"skipped", "missed", *(["cancelled"] if run.task == "by-hand" else [])}
        if run.outcome and run.outcome.reason == "unavailable" and begun[run.id] == failed[run.id]:
            continue
        if run.status not in honest and not (run.status == "ambiguous" and run.attempts):
            yield f"{run.task} {run.id} is {run.status}, having begun {begun[run.id]} times: {run.message}"
    approved = {f"{each.run.id} {each.grant.revision}" for each in seen.receipts if each.grant}
    yield from (f"{line} is not the revision that was granted" for line in set(seen.lines["revisions"]) - approved)


def slots(seen):
    for name, (expected, period) in seen.slots.items():
        for run in sorted((run for run in seen.runs if run.task == name), key=lambda run: run.due_at):
            if run.due_at - period * ((run.missed_count or 1) - 1) != expected:
                yield f"{name} has no run, or two, for {expected}"
            expected = run.due_at + period
        if expected <= seen.stopped_at:
            yield f"{name} has no run for {expected}"


def keys(seen):
    answered = Counter((task, run_id) for (task, _), ids in seen.answers.items() for run_id in ids)
    stored = Counter((run.task, run.id) for run in seen.runs if run.task in ("hook", "by-hand"))
    # A run that ends before it starts frees its key, as when `remit run` is killed between the two.
    freed = {run.id for run in seen.runs if run.outcome and not run.attempts}
    yield from (f"{key} was answered with {ids}" for key, ids in seen.answers.items() if len(set(ids) - freed) > 1)
    yield from (f"{each} was accepted, and has no run of its own" for each in answered - stored)
    yield from (f"{each} was made by no key" for each in stored - answered if each[1] not in freed)
    sent = {f"{run_id} {key}" for (_, key), ids in seen.answers.items() for run_id in ids}
    read = {line.split()[0]: line for line in seen.lines["events"]}
    for run in (run for run in seen.runs if run.task == "hook" and run.status != "ambiguous"):
        if read.get(run.id) not in sent:
            yield f"{run.id} is {run.status}, and did not read its event"


def children(seen):
    called = Counter(
        (child, run.id)
        for run in seen.runs
        for child, on in CHILDREN.get(run.task, {}).items()
        if run.status in _FIRES[on]
    )
    fired = Counter((run.task, run.parent) for run in seen.runs if run.trigger == "chain")
    yield from (f"{child} did not follow {parent}" for child, parent in called - fired)
    yield from (f"{child} followed {parent} once too often" for child, parent in fired - called)


def deliveries(seen):
    told = {(each["run"]["id"], each["run"]["status"]) for each in seen.received if each["run"]}
    for run in seen.runs:
        if run.task in TOLD and run.attempts and (run.id, run.status) not in told:
            yield f"nobody heard that {run.task} {run.id} is {run.status}"
    for task in TOLD:
        arrived = list(dict.fromkeys(each["id"] for each in seen.received if each["task"] == task))
        if arrived != [each.id for each in seen.deliveries if each.task == task]:
            yield f"the messages of {task} did not all arrive, in order, under their own ids"
    yield from (f"{each.id} is {each.status}" for each in seen.deliveries if each.status != "delivered")


def breaches(seen):
    """By check, leaving out those that have found nothing."""
    found = {check.__name__: list(check(seen)) for check in (repeats, outcomes, slots, keys, children, deliveries)}
    found |= {"orphans": seen.orphans, "complaints": seen.complaints, "damage": seen.damage}
    return {name: lines for name, lines in found.items() if lines}
