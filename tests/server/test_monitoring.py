import sqlite3
import threading
from contextlib import closing

import pytest
from prometheus_client.parser import text_string_to_metric_families

from remit.control import halt
from remit.control.approval.approve import GrantTerms, approve, make_offers
from remit.control.queries import metrics
from remit.control.runs import run_actions
from remit.model.worker import Role
from remit.runfiles.disk_space import DiskSpace
from remit.server import monitoring
from tests.support.receivers import Hook
from tests.support.served import member
from tests.support.world import apply_file


def scrape(client):
    answer = client.get("/metrics")
    assert answer.headers["content-type"].startswith("text/plain; version=0.0.4")
    families = list(text_string_to_metric_families(answer.text))
    assert [each.name for each in families if each.type != "gauge"] == ["remit_runs_finished"]
    samples = [sample for family in families for sample in family.samples]
    return {" ".join([each.name.removeprefix("remit_"), *each.labels.values()]): each.value for each in samples}


def health(client):
    answer = client.get("/healthz")
    return answer.status_code, *answer.json().values()


def test_health_follows_the_scheduler_and_the_store(world, http, monkeypatch):
    monkeypatch.setattr(monitoring, "HEALTH_CACHE_SECONDS", 0)
    anyone = http.anonymous()
    assert health(anyone) == (503, "ok", "down")
    with world.loop(Role.SERVE):
        halt.halt(world.session)
        assert anyone.get("/healthz").json() == {"store": "ok", "scheduler": "ok"}
        assert anyone.head("/healthz").status_code == 200
        monkeypatch.setattr("remit.model.worker.Worker.is_frozen", True)
        assert health(anyone) == (503, "ok", "down")
    world.store.close()
    world.home.database.write_bytes(b"damaged" * 1000)
    assert health(anyone) == (503, "down", "unknown")


def test_a_full_disk_is_not_healthy(world, http, monkeypatch):
    monkeypatch.setattr(metrics, "measure_disk", lambda folder: DiskSpace(folder, 0, 2, 1))
    with world.loop(Role.SERVE):
        answer = http.anonymous().get("/healthz")
    assert (answer.status_code, answer.json()["scheduler"]) == (503, "disk-full")


def test_a_flood_shares_one_look_even_if_the_store_hangs(http, monkeypatch):
    looks, released, anyone = [], threading.Event(), http.anonymous()
    monkeypatch.setattr(metrics, "check_scheduler_health", lambda *_: looks.append(1) or (released.wait(60) and "ok"))
    monkeypatch.setattr(monitoring, "HEALTH_TIMEOUT_SECONDS", 0.05)
    monkeypatch.setattr(monitoring, "HEALTH_CACHE_SECONDS", 3600)
    assert {health(anyone) for _ in range(20)} == {(503, "down", "unknown")}
    monkeypatch.setattr(monitoring, "HEALTH_TIMEOUT_SECONDS", 60)
    released.set()
    assert {health(anyone) for _ in range(20)} == {(200, "ok", "ok")}
    assert looks == [1]


@pytest.mark.parametrize("path", ["/healthz", "/metrics"])
def test_both_pass_the_checks_of_any_request(http, path):
    admin = http.client()
    assert admin.get(path, headers={"host": "elsewhere.example"}).status_code == 403
    assert admin.post(path).status_code == 405
    assert admin.get(path).headers["cache-control"] == "no-store"


def test_what_a_monitor_would_alert_on(world, http):
    admin = http.client()
    with Hook(status=400) as hook:
        world.configure(f'[channels.ops]\nwebhook = "{hook.url}"')
        bad = {"shell": "false", "schedule": "every 1m", "notify": {"to": ["ops"]}}
        world.enable_all(good={"schedule": "every 1m"}, bad=bad)
        assert scrape(admin)["runs_finished_total failed"] == 0
        world.minute()
    succeeded_at = world.now.timestamp()
    with world.store.write() as tx:
        tx.starts.add("lease", world.task("good")["id"], tx.now, 0.25)
    world.fire("good")
    world.advance(minutes=3)
    found = scrape(admin)
    expected = {
        "scheduler_alive": 0,
        "halted": 0,
        "tasks enabled": 2,
        "tasks draft": 0,
        "tasks_failing": 1,
        "runs_finished_total succeeded": 1,
        "runs_finished_total failed": 1,
        "runs_live queued": 1,
        "task_failing bad": 1,
        "task_failing good": 0,
        "task_last_success_timestamp_seconds good": succeeded_at,
        "queue_wait_seconds": 180,
        "deliveries dead": 1,
        "deliveries pending": 0,
        "day_spend_dollars": 0.25,
    }
    assert {name: found[name] for name in expected} == expected
    assert 120 <= found["slot_overdue_seconds"] <= 180
    assert found["disk_free_bytes"] > 0
    assert scrape(http.client("schedule.read")).keys() == found.keys()
    halt.halt(world.session)
    with world.loop(Role.SERVE):
        found = scrape(admin)
    assert (found["scheduler_alive"], found["halted"], found["runs_finished_total cancelled"]) == (1, 1, 1)


def test_the_counter_holds_when_runs_are_removed(world, http):
    admin = http.client()
    world.approved()

    def cancel(count):
        for _ in range(count):
            world.advance(seconds=1)
            run_actions.cancel(world.session, world.fire().id)

    cancel(1)
    assert scrape(admin)["runs_finished_total cancelled"] == 0
    cancel(3)
    assert [scrape(admin)["runs_finished_total cancelled"] for _ in range(2)] == [3, 3]
    with closing(sqlite3.connect(world.home.database)) as store, store:
        store.execute("DELETE FROM runs WHERE seq != 2")
    cancel(3)  # under the numbers of those that have gone
    assert scrape(admin)["runs_finished_total cancelled"] == 6


def test_each_token_sees_what_it_may(world, http, monkeypatch):
    second = member(world)
    (path := world.root / "second/remit.yaml").write_text("tasks: {theirs: {shell: 'true', schedule: every 1m}}")
    apply_file(second, path)
    approve(second, make_offers(second, None, GrantTerms()), enable=True)
    world.enable_all(a={"schedule": "every 1m"}, b={"schedule": "every 1m"})
    clients = http.client(), http.client("schedule.read"), http.client("schedule.read", owner="second")
    monkeypatch.setattr(metrics, "MAX_LISTED_TASKS", 1)
    scrape(clients[0])
    run_actions.cancel(second, run_actions.start(second, "theirs")[0].id)
    everyone, first, theirs = found = list(map(scrape, clients))
    assert [each["tasks enabled"] for each in found] == [3, 2, 1]
    assert [each["runs_finished_total cancelled"] for each in found] == [1, 0, 1]
    named = [[name.split()[1] for name in each if name.startswith("task_")] for each in found]
    assert (named, everyone["tasks_unlisted"]) == ([["a"], ["a"], ["theirs"]], 1)
    assert first.keys() - theirs.keys() == {"disk_free_bytes", "day_budget_dollars", "task_failing a"}
    assert [each.get("/metrics").status_code for each in (http.anonymous(), http.client("run.start"))] == [401, 403]
