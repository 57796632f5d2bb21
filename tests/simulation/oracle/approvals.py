"""Promises 1 and 2, across revisions: a pause holds, as does what was added to a grant or taken from it."""

from tests.simulation.oracle.verdicts import require


class Approvals:
    """Checks that pauses and changes to a grant outlast a new revision."""

    def __init__(self, oracle, count):
        self._records, self._expected_state, self._count = oracle.records, oracle.expected_state, count

    def check_commit(self, _now, _thread):
        for _, row in self._records.tasks.written:
            is_paused = self._expected_state.tasks[row.id].is_paused
            require(
                1, not (is_paused and row.state == "enabled"), f"{row.name} is enabled, and nobody ended its pause."
            )
            if is_paused and row.state == "paused" and self._records.tasks.before(row.id).state == "draft":
                self._count("pauses kept through a revision")

    def check_offer(self, offer, terms):
        task = self._expected_state.tasks[offer.task.id]
        carried = (task.requested_hosts | task.added_hosts) - task.denied_hosts
        if not task.offer and carried != task.requested_hosts:
            self._count("amendments kept through a revision")
        wanted = (carried | set(terms.allow.network)) - set(terms.deny.network)
        offered = set(offer.authority.permissions.network)
        require(2, offered == wanted, f"{task.name} is offered {sorted(offered)}, and was left with {sorted(wanted)}.")
