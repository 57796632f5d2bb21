"""Everyday situations in which a scheduler might mislead its owner, or lose what they did."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import pytest

import remit
from remit.cli.terminal import Terminal
from remit.control import halt, lifecycle
from remit.control.session import Session
from remit.model.outcome import Outcome, Usage
from remit.scheduler.settle import settle
from remit.store import Store
from tests.mcp.driving import use
from tests.support.in_process import commands
from tests.support.receivers import Hook

AGENT = {"prompt": "Look.", "model": "scripted:first"}


@pytest.fixture
def cli(world, monkeypatch, capsys):
    monkeypatch.chdir(world.work)
    for name in ("grants", "inbox", "lifecycle", "tasks"):
        monkeypatch.setattr(import_module(f"remit.cli.commands.{name}"), "open_session", lambda: world.session)
    return commands(capsys)


def ends_as(world, name, outcome):
    world.fire(name)
    claims = world.claim()
    with world.store.write() as tx:
        settle(tx, {claim.attempt: outcome for claim in claims})


def test_a_task_in_another_zone_runs_when_its_preview_said(world, cli):
    world.set_clock("2030-03-30T00:00")
    world.enabled(schedule="daily at 9:00", timezone="Europe/Paris")
    told = use(world.session, "preview", schedule="daily at 9:00", timezone="Europe/Paris", count=2)
    for instant in ("30T07:59", "30T08:00", "31T06:59", "31T07:00"):
        world.set_clock(f"2030-03-{instant}")
        world.tick()
    assert [run["started_at"] for run in world.runs()] == told.times == ["2030-03-30T08:00:00Z", "2030-03-31T07:00:00Z"]
    assert told.timezone == "Europe/Paris" and "Europe/Paris" in cli("list")


def test_a_pause_that_comes_while_a_sweep_is_claiming_is_not_lost(world, monkeypatch):
    world.enabled()
    world.advance(minutes=1)
    sweep, pausing = sys.modules["remit.scheduler.sweeper"], []
    admit = sweep.admit
    with ThreadPoolExecutor(1) as person:

        def admit_as_the_person_pauses(*arguments, **options):
            if not pausing:
                pausing.append(person.submit(lifecycle.pause, world.session, "job"))
            return admit(*arguments, **options)

        monkeypatch.setattr(sweep, "admit", admit_as_the_person_pauses)
        world.tick()
        pausing[0].result()
    world.minute()
    assert (world.state()[0], world.task()["next_run_at"], world.outcomes()) == ("paused", None, ["succeeded"])


def test_a_halt_outlasts_a_restart_and_every_listing_says_so(world, cli):
    world.enabled()
    assert not use(world.session, "list").halted
    halt.halt(world.session, "a leak")
    world.store.close()
    world.store = Store(world.home.database, "owner", url=world.url, clock=lambda: world.now)
    world.session = Session(world.store, world.home, world.session.actor)
    assert (world.minute().started, world.outcomes()) == (0, ["halted"])
    assert [line for line in ("list", "show job", "inbox") if "HALTED" not in cli(line)] == []
    assert use(world.session, "list").halted


def test_enabling_a_task_says_that_no_scheduler_will_run_it(world, cli):
    world.approved(schedule="@daily")
    assert "No scheduler is running" in cli("enable job")


def test_the_budget_for_all_tasks_alerts_once_however_often_it_stops_a_task(world, model):
    world.configure("[budget]\nday = 2.5")
    world.enable_all(job=AGENT)
    for _ in range(5):
        ends_as(world, "job", Outcome(nothing_to_report=True, usage=Usage(1, 1, 0.9)))
    assert (world.outcomes(), world.notices()) == (["succeeded"] * 2 + ["budget"] * 3, ["failure"])


def test_always_delivers_a_run_with_nothing_to_report(world, model):
    with Hook() as hook:
        world.configure(f'[channels.ops]\nwebhook = "{hook.url}"')
        world.enable_all(job=AGENT | {"notify": {"to": "ops", "when": "always"}})
        ends_as(world, "job", Outcome(summary="All quiet.", nothing_to_report=True))
        world.tick()
    assert [request.json["data"]["body"] for request in hook.requests] == ["All quiet."]


def test_one_command_reviews_many_tasks_whose_model_has_changed(world, model, cli, monkeypatch):
    names = [f"job-{number}" for number in range(40)]
    world.enable_all(**dict.fromkeys(names, AGENT | {"schedule": "@daily"}))
    world.apply(**dict.fromkeys(names, AGENT | {"schedule": "@daily", "model": "scripted:second"}))
    monkeypatch.setattr(Terminal, "require_terminal", lambda _: None)
    monkeypatch.setattr(Terminal, "confirm", lambda *_: True)
    shown = cli("approve --all --enable")
    assert (shown.count("-model: scripted:first"), shown.count("+model: scripted:second")) == (1, 1)
    assert [(task["state"], task["grant"]["revision"]) for task in cli("list --json")] == [("enabled", 2)] * 40


def test_a_run_can_neither_make_nor_approve_a_task(world):
    world.apply(draft={"shell": "true"})
    program = f"REMIT_HOME={world.home.root} {os.path.dirname(sys.executable)}/remit"
    script = f"{program} add new --shell true --json || {program} approve draft --yes --json"
    readable = [os.path.dirname(remit.__path__[0]), sys.prefix, sys.base_prefix]
    receipt = world.ran(shell=script, permissions={"read": readable})
    assert world.output(receipt).count('"error"') == 2
    assert {task.name: task.state for task in use(world.session, "list").tasks} == {"draft": "draft", "job": "ready"}
