"""What people ask of Remit. Each command is a process, which others can overtake between its transactions."""

from datetime import timedelta
from functools import partial
from itertools import count

from remit.control import deliveries, halt, lifecycle
from remit.control.approval.approve import GrantTerms, approve, make_offers
from remit.control.runs import decide, run_actions
from remit.control.session import Session
from remit.control.tasks import propose
from remit.control.webhooks import receive, webhook_secrets
from remit.control.webhooks.authenticate import identify_sender
from remit.model.access.actor import Actor
from remit.model.errors import Refused
from remit.model.grants.grant import Rights
from remit.model.run import Trigger
from remit.model.worker import Role
from tests.simulation.definitions import make_up

_NAMES = "abcde"


class People:
    """A method returns False if it finds nothing to act on."""

    def __init__(self, sim):
        self._sim, self._dice = sim, sim.dice("people")
        self._expected_state, self._records = sim.oracle.expected_state, sim.oracle.records
        self._texts = (f"echo {number}" for number in count(1))
        self._secrets = {}

    def add(self):
        taken = [task.name for task in self._expected_state.existing()]
        if not (name := next((each for each in _NAMES if each not in taken), None)):
            return False
        keys = self._keys(name)
        effect = partial(self._expected_state.add, name, keys)
        return self._ask(f"add {name} {_shown(keys)}", lambda session: propose.add_task(session, name, keys), effect)

    def edit(self):
        paused = self._task(lambda row: row.state == "paused", or_any=False) if self._dice.random() < 0.7 else None
        if not (task := paused or self._task()):
            return False
        keys, seen = self._keys(task.name), len(task.revisions)
        if self._dice.random() < 0.5:  # only the wording, so that the same slots come under another revision
            work = "shell" if "shell" in task.keys else "prompt"
            keys = task.keys | {work: next(self._texts)}
        command = partial(propose.revise_task, name=task.id, keys=keys, revision=seen)
        return self._ask(f"edit {task.name} {_shown(keys)}", command, partial(self._expected_state.edit, task, keys))

    def approve(self, tasks=None):
        enable = bool(tasks) or self._dice.random() < 0.85
        if not (tasks := tasks or [self._task(lambda row: row.state in ("draft", "needs_attention"))])[0]:
            return False
        allow = deny = ()
        if self._sim.chance_of_feature("amendment"):
            if len(tasks) == 1 and self._dice.random() < 0.5:
                deny = (self._dice.choice(sorted(tasks[0].requested_hosts | tasks[0].added_hosts)),)
            else:
                allow = (self._dice.choice(("a.example", "c.example", "c.example")),)
        return self._approve(tasks, enable, allow, deny)

    def approve_all(self):
        return any(row.state == "draft" for row in self._records.tasks.values()) and self._approve(None, True)

    def _approve(self, tasks, enable, allow=(), deny=()):
        seconds = self._dice.choice((4, 12, 30)) if self._sim.chance_of_feature("expiry") else None
        expires = timedelta(seconds=seconds) if seconds else None
        terms = GrantTerms(Rights(network=allow), Rights(network=deny), expires)
        reading = self._dice.choice((0, 0, 0, 2)) if self._sim.injects_faults else 0

        def command(session):
            shown = make_offers(session, tasks and [task.id for task in tasks], terms)
            for offer in shown:
                self._sim.oracle.offered(offer, terms)
            self._sim.machine.wait(reading)
            self._sim.machine.process.on_commit = partial(
                self._expected_state.approve, shown, enable, in_bulk=not tasks
            )
            approve(session, shown, enable=enable)

        words = [task.name for task in tasks] if tasks else ["--all"]
        words += [*(f"--allow-host {each}" for each in allow), *(f"--deny-host {each}" for each in deny)]
        words += ["--enable"] * enable + [f"--expires {seconds}s"] * bool(seconds)
        return self._ask(f"approve {' '.join(words)}", command)

    def revoke(self):
        return self._move("revoke", self._task(lambda row: row.grant_id))

    def pause(self, task=None):
        return self._move("pause", task or self._task(lambda row: row.state == "enabled"))

    def resume(self):
        stopped = self._task(lambda row: row.state in ("paused", "needs_attention", "ready"), or_any=False)
        return self._move(
            "enable" if stopped and self._records.tasks[stopped.id].state == "ready" else "resume", stopped
        )

    def delete(self):
        return self._move("delete", self._task())

    def halt(self):
        self._sim.later(self._dice.choice((1, 3, 8)), self.lift_halt)
        return self._ask("halt", halt.halt, self._expected_state.halt)

    def lift_halt(self):
        return self._ask("halt --lift", halt.lift, self._expected_state.lift_halt)

    def fire(self):
        """As through the API, for any worker."""
        return self._by_hand("fire", lambda _, fire: fire())

    def run(self):
        def command(session, fire):
            with self._sim.hazards.working_as(Role.RUN) as loop:
                fire(reserved_for=loop.id)
                loop.run(lambda _: None)

        return self._by_hand("run", command)

    def send_event(self):
        if not (task := self._task(lambda row: self._expected_state.tasks[row.id].keys.get("webhook"), or_any=False)):
            return False
        key, body = f"e{self._dice.choice((0, 0, 0, 1, 2))}", next(self._texts).encode()

        def command(session):
            if task.id not in self._secrets:
                self._secrets[task.id] = webhook_secrets.rotate(session, task.id).secret
            where, headers = (session.store, session.home), {"idempotency-key": key}
            sender = identify_sender(*where, task.id, Trigger.WEBHOOK, headers, self._secrets[task.id])
            self._sim.machine.process.on_commit = partial(self._expected_state.send_event, body)
            answer = receive.receive_event(
                session.store, sender, body, "sender", lambda _: None, lambda: session.config
            )
            if not answer.is_new:
                self._sim.oracle.key_was_repeated(answer.run)

        return self._ask(f"send {task.name} the event {key}", command)

    def decide(self):
        if not (run := self._run(("waiting",))):
            return False
        if run.attempts:
            return self._ask(f"answer {run.id[:6]}", lambda session: decide.answer(session, run.id, "Yes."))
        if self._dice.random() < 0.25:
            return self._ask(f"reject {run.id[:6]}", lambda session: decide.reject(session, run.id))
        effect = partial(self._expected_state.allowed.add, run.id)
        return self._ask(f"allow {run.id[:6]}", lambda session: decide.allow(session, run.id), effect)

    def cancel(self):
        if not (run := self._run(("queued", "waiting", "running", "retrying"))):
            return False
        effect = partial(self._expected_state.cancelled.add, run.id)
        return self._ask(f"cancel {run.id[:6]}", lambda session: run_actions.cancel(session, run.id), effect)

    def resend(self):
        has_dead = any(row.status == "dead" for row in self._records.deliveries.values())
        return has_dead and self._ask("resend", lambda session: deliveries.resend(session, None))

    def _by_hand(self, verb, see_through):
        if not (task := self._task(lambda row: row.grant_id)):
            return False
        has_missed = any(row.task_id == task.id and row.status == "missed" for row in self._records.runs.values())
        missed = self._dice.random() < (0.6 if has_missed else 0.04)
        key = None if missed else self._dice.choice((None, None, "k1", "k1", "k2"))

        def fire(session, **options):
            try:
                run, is_new = run_actions.start(session, task.id, key=key, missed=missed, **options)
            except Refused as refusal:
                if refusal.code == "recovered":
                    self._sim.oracle.missed_slot_was_refused(task)
                raise
            if not is_new:
                self._sim.oracle.key_was_repeated(run)

        words = f"{verb} {task.name}{' --missed' * missed}{f' --key {key}' * bool(key)}"
        return self._ask(words, lambda session: see_through(session, partial(fire, session)))

    def _move(self, verb, task):
        if not task:
            return False
        command, effect = (
            partial(getattr(lifecycle, verb), name=task.id),
            partial(getattr(self._expected_state, verb), task),
        )
        return self._ask(f"{verb} {task.name}", command, effect)

    def _ask(self, words, command, effect=None):
        sim, person = self._sim, self._dice.choice(("ann", "bob"))
        session = Session(sim.store, sim.home, Actor(person, "owner"))
        session.config = sim.config
        process = sim.machine.launch(words.split()[0], person, partial(command, session))
        process.on_commit = effect
        sim.note(f"{process.name} ({person}): {words}")
        return True

    def _keys(self, name):
        parents = [task.name for task in self._expected_state.existing() if task.name < name]
        return make_up(self._sim, self._dice, parents, next(self._texts))

    def _task(self, is_apt=lambda _: True, *, or_any=True):
        """Mostly one that the command suits."""
        tasks = self._expected_state.existing()
        apt = [task for task in tasks if is_apt(self._records.tasks[task.id])]
        among = tasks if or_any and self._dice.random() < 0.15 else apt
        return self._dice.choice(among) if among else None

    def _run(self, statuses):
        among = [row for row in self._records.runs.values() if row.status in statuses]
        return self._dice.choice(among) if among else None


def _shown(keys):
    return {key: value for key, value in keys.items() if key not in ("workspace", "timezone", "model")}
