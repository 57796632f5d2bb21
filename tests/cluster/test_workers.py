"""Who is at work, and what is said of a run that none of them can take."""

import pytest

from remit.cli.commands.workers import workers as list_workers
from remit.cli.render.runs import print_run_table
from remit.cli.render.tasks import print_task_details
from remit.cli.terminal import Terminal
from remit.control import documents
from remit.control.approval import review
from remit.control.approval.approve import GrantTerms, make_offers
from remit.control.queries import inspect, metrics, why, workers
from remit.model.errors import Refused
from remit.model.worker import Role
from remit.operations.doctor.findings import Installation
from remit.operations.doctor.scheduler import check_scheduler
from remit.operations.service import files
from remit.operations.service import install as service
from tests.api.routes import checked
from tests.operations.conftest import stand_ins, system  # noqa: F401
from tests.support.cli import Remit, wait_for
from tests.support.pages import Person
from tests.support.served import member

LACK = "No live worker has the label gpu. Start one that has: remit worker --label gpu"


def with_gpu(world):
    node = world.another_node()
    node.configure('[scheduler]\nworkers = 3\nlabels = ["gpu"]')
    return node


def listed(session):
    return [documents.worker(each) for each in workers.get_fleet(session).workers]


def figures(world):
    return {
        each.name: each.values
        for each in metrics.measure(world.session, metrics.FinishedRunCounter(), world.session.config)
    }


def test_another_nodes_worker_is_seen_as_it_works_drains_and_leaves(shared):
    shared.approved(shell="until test -e go; do sleep 0.05; done", runs_on="gpu")
    with with_gpu(shared).serving(Role.WORKER) as loop:
        shared.fire()
        [seen] = wait_for(lambda: [each for each in listed(shared.session) if each["running"]])
        assert seen["host"] and seen["last_seen"]
        assert [seen[key] for key in ("id", "role", "state", "labels", "places")] == [
            loop.id,
            "worker",
            "live",
            ["gpu"],
            3,
        ]
        found = figures(shared)
        assert [found[name][None] for name in ("worker_places", "worker_places_used", "runs_unserved")] == [3, 1, 0]
        assert (found["workers"]["live"], found["workers_labelled"]) == (1, {"gpu": 1})
        loop.drain()
        wait_for(lambda: listed(shared.session)[0]["state"] == "draining")
        (shared.work / "go").touch()
    assert listed(shared.session) == []


def test_a_silent_worker_takes_nothing(shared, monkeypatch):
    shared.approved(runs_on="gpu")
    with with_gpu(shared).loop(Role.WORKER):
        run = shared.fire()
        assert shared.receipt(run.id)["message"] is None
        monkeypatch.setattr("remit.model.worker.Worker.is_frozen", True)
        assert listed(shared.session)[0]["state"] == "silent"
        assert shared.receipt(run.id)["message"] == LACK


def test_a_member_sees_neither_hosts_nor_the_runs_of_others(world):
    world.approved(runs_on="gpu")
    world.fire()
    with world.loop(Role.SERVE):
        [seen] = listed(second := member(world))
        assert (seen["host"], seen["role"]) == (None, "serve")
        assert workers.get_fleet(second).unserved == []


@pytest.mark.postgres
def test_every_surface_says_that_no_worker_has_the_label(world, http, capsys):
    world.enabled(runs_on="gpu", schedule="every 1h", grace="5m")
    [reviewed] = review.build_reviews(world.session, make_offers(world.session, ["job"], GrantTerms()))
    assert f"Its runs would wait. {LACK}" in reviewed.warnings
    assert LACK in why.explain_task(world.session, "job").next
    world.advance(hours=1)
    [run] = world.fire_due()
    with world.another_node().loop(Role.SERVE):
        assert world.receipt(run.id)["message"] == LACK
        told = why.explain_task(world.session, "job")
        assert told.now[0].endswith(LACK) and LACK not in told.next
        for show in (
            lambda out: print_run_table(out, inspect.list_runs(world.session, None, 5)),
            lambda out: print_task_details(out, inspect.get_task(world.session, "job")),
            lambda _: list_workers(),
        ):
            show(Terminal(False))
            assert LACK in "".join(capsys.readouterr())
        answer = checked(http.client("schedule.read")).get("/workers").json()
        assert answer["unserved"] == [{"label": "gpu", "runs": 1, "message": f"1 queued run cannot start. {LACK}"}]
        assert [each["role"] for each in answer["items"]] == ["serve"]
        person = Person(http)
        for path in ("/workers", "/runs", f"/runs/{run.id}"):
            assert "remit worker --label gpu" in person.client.get(path).text
        [failure] = [
            each
            for each in check_scheduler(Installation(world.home, opened_session=world.session))
            if each.status != "ok"
        ]
        assert (failure.status, failure.fix) == ("failure", "Start one that has: remit worker --label gpu")
        assert figures(world)["runs_unserved"] == {None: 1}
    world.now = run.start_by
    world.advance(seconds=1)
    world.tick()
    missed = world.receipt(run.id)
    assert missed["reason"] == "no-capacity" and "remit worker --label gpu" in missed["message"]


def test_a_run_with_no_worker_at_all_says_so(world):
    world.approved()
    run = world.fire()
    assert world.receipt(run.id)["message"] == "No live worker is taking runs. Start one: remit serve"
    with world.loop(Role.SERVE):
        assert world.receipt(run.id)["message"] is None


def test_health_is_that_of_this_nodes_scheduler(shared):
    other = shared.another_node()
    with other.loop(Role.SERVE):
        assert [metrics.check_scheduler_health(each.store, each.home) for each in (shared, other)] == ["down", "ok"]


def test_a_node_with_no_sandbox_takes_no_runs_unless_that_is_meant(shared, tmp_path):
    shared.approved(confined=True)
    shared.fire()
    (tmp_path / "bare").mkdir()
    bare, lacking = Remit(tmp_path / "bare", shared.url), {"REMIT_SANDBOX": "srt", "PATH": str(tmp_path)}
    bare.configure("[api]\nport = 0")
    for command in ("worker", "serve", "tick"):
        error = bare.json(command, env=lacking, expect=3)["error"]
        assert error["code"] == "sandbox-unavailable"
        assert error["message"].endswith(f"remit {command} --even-without-sandbox")
    assert bare.json("serve", "--no-scheduler", env=lacking, expect=3)["error"]["code"] == "sandbox-unavailable"
    assert shared.outcomes() == ["queued"]
    bare("tick", "--even-without-sandbox", env=lacking)
    assert shared.outcomes() == ["sandbox-unavailable"]


def test_nor_does_its_service(shared, system, monkeypatch):  # noqa: F811
    def broken(_):
        raise Refused("Install one.")

    monkeypatch.setattr("remit.sandbox.choose.choose_sandbox", broken)
    with pytest.raises(Refused, match=r"Install one\..* remit service install --worker --even-without-sandbox$"):
        service.install(shared.session, None, files.build_arguments(True, ()))
    service.install(shared.session, None, files.build_arguments(True, (), even_without_sandbox=True))
    assert "remit worker --even-without-sandbox\n" in files.find_for_home(service.choose_manager(), shared.home).text
    shared.configure("[scheduler]\nworkers = 0")  # a server that takes no runs needs none
    service.install(shared.session)
