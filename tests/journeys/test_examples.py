"""Examples and recipes. Only their places are changed: hosts to loopback, and folders to the test's."""

import os
import subprocess
import sys
import threading
from datetime import UTC, datetime
from pathlib import Path

import pytest

from remit.control import channels, secrets
from remit.control.approval.approve import GrantTerms, approve, make_offers
from remit.control.queries import inspect
from remit.control.runs import decide
from remit.manifest.recipes import get_recipe
from tests.support.cli import processes_of, wait_for
from tests.support.model_server import Hang, ModelServer, call, finish
from tests.support.receivers import Hook
from tests.support.web import Website

EXAMPLES = Path(__file__).parents[2] / "examples"


class ExampleSetup:
    def __init__(self, world, shop, model, ops):
        self.world, self.shop, self.model, self.ops = world, shop, model, ops
        world.configure((EXAMPLES / "config.toml").read_text().replace("https://hooks.example/remit", ops.url))
        world.configure(model.provider("anthropic", "anthropic"))
        channels.set_default(world.session, "ops")
        for name in ("ANTHROPIC_API_KEY", "SHOP_TOKEN"):
            secrets.put(world.session, name, f"a-dummy-value-for-{name}")

    def file(self, path, text=""):
        (file := self.world.root / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def enable(self, example, *faster):
        text = (EXAMPLES / example).read_text() if "." in example else get_recipe(example).text
        host, root = f"localhost:{self.shop.port}", self.world.root
        places = [("https://shop.example", f"http://{host}"), ("shop.example", f'"{host}"')]
        for old, new in (*places, *((top, f"{root}{top}") for top in ("/var/", "/srv/")), *faster):
            text = text.replace(old, new)
        self.world.apply_text(text)
        approve(self.world.session, make_offers(self.world.session, None, GrantTerms()), enable=True)

    def at(self, instant):
        self.world.set_clock(instant)
        self.world.tick()

    @property
    def told(self):
        """Each message once, however often it was sent."""
        by_id = {request.headers["webhook-id"]: request.json for request in self.ops.requests}
        return [(each["type"].removeprefix("remit."), each["data"]["task"]) for each in by_id.values()]

    @property
    def last_words(self):
        return self.ops.requests[-1].json["data"]["body"]


@pytest.fixture
def sandbox_name():
    return "auto"


@pytest.fixture
def examples(confined):
    with Website() as shop, ModelServer() as model, Hook() as ops:
        yield ExampleSetup(confined, shop, model, ops)


class Stall:
    """A page that holds its first caller until the test is over."""

    def __init__(self, status):
        self.status, self.reached = status, threading.Event()

    def __call__(self, handler):
        if not self.reached.is_set():
            self.reached.set()
            handler.rfile.read(1)
        handler.reply(self.status, {}, b"")


class Server:
    def __init__(self, world):
        self._env = os.environ | {"REMIT_HOME": str(world.home.root)}
        self.start()

    def start(self):
        self._process = subprocess.Popen(
            [sys.executable, "-m", "remit", "serve"], env=self._env, stdout=subprocess.DEVNULL
        )

    def kill(self):
        self._process.kill()
        self._process.wait()

    def crash_when(self, check):
        wait_for(check)
        self.kill()
        self.start()


@pytest.mark.stores
def test_health_survives_a_kill_at_every_step(examples):
    world, log = examples.world, examples.file("var/log/shop/error.log", "out of file handles")
    world.now = datetime.now(UTC)
    world.start_clock()
    health, restart, thinking = Stall(503), Stall(200), Hang()
    examples.shop.pages |= {"/health": health, "/admin/restart": restart}
    examples.model.play(thinking, call("read_file", path=str(log)), finish("success", "RESTART: it leaks."))
    examples.ops.statuses.append(Hook.HANG)
    server = Server(world)
    try:
        # Or the first slots would be missed while it starts.
        wait_for(lambda: inspect.is_scheduler_alive(world.session))
        examples.enable("repair", ("every 5m", "every 1s"), ("retry_delay: 10s", "retry_delay: 1s"))
        server.crash_when(health.reached.is_set)
        server.crash_when(lambda: examples.ops.requests and thinking.reached.is_set())
        server.crash_when(lambda: world.outcomes("restart") == ["waiting"])
        seen = len(world.runs("health"))
        wait_for(lambda: len(world.runs("health")) > seen)
        server.kill()
        assert not restart.reached.is_set()
        decide.allow(world.session, "restart")
        server.start()
        server.crash_when(restart.reached.is_set)
        wait_for(lambda: world.outcomes("restart") == ["worker-lost"])
        health.status = 200
        wait_for(lambda: {("recovery", "health"), ("failure", "restart")} <= set(examples.told))
    finally:
        server.kill()
    checks, [diagnosis], [repair] = (world.runs(name) for name in ("health", "diagnose", "restart"))
    assert checks[0]["reason"] == "worker-lost"
    assert len({run["due_at"] for run in checks}) == len(checks)
    assert [each["status"] for each in diagnosis["attempts"]] == ["ambiguous", "succeeded"]
    assert "out of file handles" in examples.model.requests[-1].results[0]
    assert [path for path, _ in examples.shop.requests].count("/admin/restart") == 1
    assert sorted(examples.told) == [
        *[("approval", "restart"), ("failure", "health"), ("failure", "restart")],
        *[("recovery", "health"), ("result", "diagnose")],
    ]
    alert = examples.ops.requests[0].headers["webhook-id"]
    assert [request.headers["webhook-id"] for request in examples.ops.requests].count(alert) >= 2
    assert [processes_of(run["id"]) for run in (checks[0], diagnosis, repair)] == [[], [], []]


def test_health_when_nothing_is_killed(examples):
    examples.file("var/log/shop/error.log")
    examples.shop.pages["/health"] = (503, {}, b"")
    examples.model.play(finish("success", "RESTART: it leaks."))
    examples.enable("repair")
    examples.at("2030-01-07 08:05")
    assert "│ RESTART: it leaks." in examples.world.messages()[-1]
    decide.allow(examples.world.session, "restart")
    examples.at("2030-01-07 08:06")
    assert examples.shop.requests[-1][1]["Authorization"] == "Bearer a-dummy-value-for-SHOP_TOKEN"
    assert (examples.world.outcomes("restart"), examples.told[-1]) == (["succeeded"], ("result", "restart"))


def test_briefing(examples):
    examples.shop.pages["/news"] = (200, {"Content-Type": "text/plain"}, b"Teapots are back in stock.")
    fetch = call("fetch", url=f"http://localhost:{examples.shop.port}/news")
    examples.model.play(fetch, lambda request: finish("success", f"- {request.results[0].splitlines()[-1]}"))
    examples.enable("briefing")
    examples.at("2030-01-08 07:30")
    assert (examples.told, examples.last_words) == ([("result", "briefing")], "- Teapots are back in stock.")
    examples.at("2030-01-09 18:00")
    assert examples.told[1:] == [("watchdog", "briefing")]


def test_backup(examples):
    orders = examples.file("srv/shop/data/orders.csv", "teapot,2\n")
    backups = examples.file("var/backups/shop/README").parent
    examples.enable("backup.yaml")
    examples.at("2030-01-08 02:30")
    assert ((backups / "2030-01-08.tar.gz").exists(), examples.told) == (True, [])
    orders.write_text("")
    for time in ("02:30", "02:45", "03:15"):
        examples.at(f"2030-01-09 {time}")
    assert examples.world.outcomes("backup") == ["succeeded", "verify-failed"]
    assert (len(examples.world.runs("backup")[-1]["attempts"]), examples.told) == (3, [("failure", "backup")])


def test_assistant(examples):
    examples.file("user/assistant/checklist.md", "Water the plants on Tuesday.")
    examples.enable("assistant.yaml")
    examples.model.play(finish("nothing_to_report", "All quiet."), finish("success", "Water the plants."))
    for instant in ("2030-01-07 20:10", "2030-01-08 07:30"):
        examples.at(instant)
    assert (examples.world.outcomes("assistant"), examples.told) == ([*["scheduler-down"] * 2, "succeeded"], [])
    examples.at("2030-01-08 08:00")
    assert (examples.told, examples.last_words) == ([("result", "assistant")], "Water the plants.")


def test_monitor(examples):
    examples.enable("monitor")
    examples.model.play(finish("success", "A lid broke."), finish("nothing_to_report"))
    for minute, reviews in ((10, b"The lid broke.\n"), (20, b"The lid broke.\n"), (30, b"The lid broke.\nLovely.\n")):
        examples.shop.pages["/reviews.txt"] = (200, {}, reviews)
        examples.at(f"2030-01-07 08:{minute}")
    assert examples.world.outcomes("monitor") == ["succeeded", "nothing-to-do", "succeeded"]
    assert ("Lovely." in examples.model.requests[1].text, "The lid broke." in examples.model.requests[1].text) == (
        True,
        False,
    )
    assert examples.told == [("result", "monitor")]
