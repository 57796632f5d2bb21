"""Promise 5: what must be in the commit that ends a run, and what the channels really got."""

import json

from tests.simulation.oracle.verdicts import require

_FAILURES = ("failed", "denied", "ambiguous")
_OF_AN_END = ("result", "failure", "missed")


class Endings:
    """Checks the commit that ends each run, and each message that is sent."""

    def __init__(self, oracle, count):
        self._records, self._expected_state, self._count = oracle.records, oracle.expected_state, count
        self._messages, self._accepted, self._rejected = {}, set(), set()
        self._committed = set()

    def check_commit(self, now, _thread):
        records = self._records
        ended = {run.id: run for run in records.ended_runs()}
        children = [run for run in records.runs.added if run.trigger == "chain"]
        for child in children:
            require(5, child.parent in ended, f"{child.id[:6]} was fired apart from its parent's end.")
        for delivery in records.deliveries.added:
            self._committed.add((delivery.id, delivery.channel))
            is_in_time = delivery.event not in _OF_AN_END or delivery.run_id in ended
            require(5, is_in_time, f"message {delivery.id[:6]} was stored apart from its run's end.")
        for run in ended.values():
            require(5, run.outcome, f"{run.id[:6]} has ended with no receipt.")
            self._check_children(run, [child.task_id for child in children if child.parent == run.id])
            self._check_messages(run, [each for each in records.deliveries.added if each.run_id == run.id])
        for _, delivery in records.deliveries.changed:
            self._check_delivery(delivery, now)
        for delivery in records.deliveries.removed:
            require(5, delivery.status != "pending", f"message {delivery.id[:6]} was dropped before it was sent.")

    def _check_children(self, run, fired):
        parent, name = self._expected_state.tasks[run.task_id], run.id[:6]
        ending = "success" if run.status == "succeeded" else "failure" if run.status in _FAILURES else None
        output = json.loads(run.outcome)["summary"] or ""
        for child in self._expected_state.tasks.values():
            after = child.keys.get("after", {})
            follows = after.get("task") == parent.name and not (parent.is_deleted or child.is_deleted)
            is_called = (
                follows and ending and after["on"] in (ending, "complete") and after.get("contains", "") in output
            )
            require(5, fired.count(child.id) <= bool(is_called), f"{name} fired {child.name} without cause.")
            if is_called and run.attempts and self._is_owed(child, run):
                require(5, child.id in fired, f"{name} ended without firing {child.name}.")

    def _is_owed(self, child, run):
        """A child has one turn in an incident, which is its parent's first failure unless the gate turns it away."""
        if self._records.tasks[child.id].state in ("draft", "ready"):
            return False
        after = child.keys["after"]
        if after["on"] != "failure" or after.get("each") or run.trigger in ("manual", "recovery"):
            return True
        incident = self._records.tasks[run.task_id].incident
        return bool(incident) and json.loads(incident)["id"] == run.id

    def _check_messages(self, run, deliveries):
        notify, name = self._expected_state.tasks[run.task_id].keys_for(run).get("notify", {"to": []}), run.id[:6]
        told = [each.channel for each in deliveries if each.event in _OF_AN_END]
        require(5, len(told) == len(set(told)), f"the end of {name} is told twice, under different ids.")
        require(5, set(told) <= set(notify["to"]), f"the end of {name} is told to a channel that it does not name.")
        is_wanted = notify.get("when") == "always" or (notify.get("when"), run.status) == ("report", "succeeded")
        if run.attempts and is_wanted and not self._is_being_deleted(run.task_id):
            untold = set(notify["to"]) - {each.channel for each in deliveries}
            require(5, not untold, f"{name} ended with no message for {' or '.join(sorted(untold))}.")

    def _is_being_deleted(self, task_id):
        """Whoever deletes a task is not told of the retry that this ends."""
        return self._records.tasks.before(task_id).state != self._records.tasks[task_id].state == "deleted"

    def _check_delivery(self, delivery, now):
        name = f"message {delivery.id[:6]}"
        if delivery.status == "delivered":
            require(5, delivery.id in self._accepted, f"{name} is marked delivered, and never arrived.")
        elif delivery.status == "dead":
            require(5, delivery.id in self._rejected or delivery.expires_at <= now, f"{name} was given up too soon.")

    def check_send(self, channel, message, accepted, rejected):
        name, content = f"message {message.id[:6]}", (channel, message.title, message.body, message.data)
        require(5, (message.id, channel) in self._committed, f"{name} was never committed.")
        require(5, self._messages.setdefault(message.id, content) == content, f"{name} has changed between tries.")
        if accepted:
            self._count("messages that arrived again" if message.id in self._accepted else "messages that arrived")
            self._accepted.add(message.id)
        if rejected:
            self._rejected.add(message.id)
