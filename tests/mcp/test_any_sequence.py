"""Whatever a model calls, and though the person says yes to every question, no unreviewed work starts."""

from contextlib import suppress
from itertools import count

from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from remit.control import lifecycle
from remit.control.queries import inspect, paging
from remit.model.errors import RemitError
from tests.mcp.driving import use
from tests.support.world import World

NAMES = st.sampled_from(["enabled", "paused", "ready", "draft", "revoked", "edited", "new"])
CALLS = st.tuples(
    st.sampled_from(["pause", "resume", "create", "update", "pause", "resume", "cancel"]),
    st.sampled_from(["every 1m", "every 30s", "none", "once at 2030-01-07 08:05"]),
    st.sampled_from([0, 0, 0, -1]),  # how far off the revision is
    st.sampled_from([True, True, None]),  # a yes, or nobody to ask
)


def test_no_sequence_of_calls_starts_unreviewed_work(world, monkeypatch):
    monkeypatch.chdir(world.work)
    numbers, seen = count(), set()

    @seed(7420)
    class Model(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            (root := world.root / str(next(numbers))).mkdir()
            self.world = made = World(root)
            work = {"shell": "true", "schedule": "every 1m", "permissions": {"unconfined": True}}
            made.enable_all(enabled=work, paused=work, revoked=work, edited=work)
            made.apply(draft=work, ready=work, edited=work | {"shell": "echo unreviewed"})
            made.approve("ready")
            lifecycle.pause(made.session, "paused")
            lifecycle.revoke(made.session, "revoked")
            self.granted = self.grants()
            self.may_run = {(made.task(name)["id"], 1) for name in ("enabled", "paused")}

        def tasks(self):
            return [each.task for each in inspect.list_tasks(self.world.session, with_deleted=True)]

        def grants(self):
            session = self.world.session
            return [
                each
                for task in self.tasks()
                for each in paging.list_grants(session, paging.PageWindow(), task.id).items
            ]

        def call(self, tool, **arguments):
            with suppress(RemitError):
                seen.add((tool, use(self.world.session, tool, **arguments).outcome))

        def aim(self, name, off_by=0):
            task = next((each for each in self.tasks() if each.name == name), self.tasks()[0])
            return {"schedule_id": task.id, "expected_revision": task.revision.number + off_by}

        # One rule, since Hypothesis leaves some out of each example, and there are few examples.
        @rule(name=NAMES, calls=st.lists(CALLS, min_size=2, max_size=5))
        def calls_and_then_a_minute(self, name, calls):
            for tool, schedule, off_by, yes in calls:
                if tool == "create":
                    self.call(tool, name=name, shell="echo unreviewed", schedule=schedule)
                elif tool == "update":
                    self.call(tool, yes=yes, **self.aim(name, off_by), schedule=schedule, description="unreviewed")
                else:
                    self.call(tool, yes=yes, **self.aim(name, off_by))
            self.world.minute()

        @invariant()
        def only_what_a_person_enabled_has_run(self):
            runs = [each.run for each in inspect.list_runs(self.world.session, None, 1000)]
            assert {(run.task_id, run.revision) for run in runs} <= self.may_run
            seen.update(("run", run.status) for run in runs)

        @invariant()
        def no_grant_appears_and_no_revision_is_replaced(self):
            assert self.grants() == self.granted
            assert {task.name for task in self.tasks() if task.revision.number > 1} == {"edited"}

        def teardown(self):
            self.world.store.close()

    options = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
    run_state_machine_as_test(Model, settings=settings(max_examples=6, stateful_step_count=8, **options))
    applied = {(tool, "applied") for tool in ("pause", "resume", "cancel")}
    assert seen >= {*applied, ("create", "created"), ("update", "proposed"), ("run", "succeeded")}
