"""Sockets, ports, processes and ignored targets, by the commands."""

import re

import pytest

from remit.model.outcome import Refusal, WatchReport
from tests.support.in_process import commands
from tests.support.outcomes import exited_0_after
from tests.support.terminal import at_terminal


@pytest.fixture
def typed(world, monkeypatch, capsys):
    monkeypatch.chdir(world.work)
    monkeypatch.setenv("REMIT_HOME", str(world.home.root))
    monkeypatch.setenv("COLUMNS", "500")
    return commands(capsys)


def test_they_are_requested_widened_narrowed_and_shown(world, typed):
    typed("add job --shell true --socket db.sock --listen 8080 --listen 0 --processes")
    typed("approve job --yes --allow-socket @cache --deny-listen 8080 --deny-processes --ignore a.example")
    shown = typed("show job")
    for words in (f"socket {world.work}/db.sock", "socket @cache", "listen 0\n"):
        assert words in shown
    assert re.search(r"ignores +a\.example", shown) and "processes" not in shown.replace(str(world.work), "")
    assert re.search(r"ignores +a refusal of a\.example", typed("review job"))

    options = "--deny-socket db.sock --allow-listen 81 --allow-processes --no-ignore a.example"
    grant = typed(f"approve job --yes --json {options}")["grant"]
    held = grant["permissions"]
    assert (held["sockets"], held["listen"], held["processes"], grant["ignored"]) == (["@cache"], ["0", "81"], True, [])


def test_the_commands_that_a_denial_gives_work(world, typed):
    world.approved(confined=True)
    refusals = (
        Refusal("socket", f"{world.work}/db.sock", f"{world.work}/db.sock"),
        Refusal("listen", "127.0.0.1:8080", "8080"),
        Refusal("processes", "processes", "processes"),
        Refusal("signal", "4321"),
    )
    denied = exited_0_after(world, *refusals)
    receipt = typed("receipt job")
    assert all(f"{each.kind} {each.target}" in receipt for each in refusals)

    held = typed(f"{denied['repair'].removeprefix('remit ')} --yes --json")["grant"]["permissions"]
    assert (held["sockets"], held["listen"], held["processes"]) == ([f"{world.work}/db.sock"], ["8080"], True)
    typed(re.search(r"`remit (approve .*)`", denied["message"])[1] + " --yes")
    assert exited_0_after(world, *refusals)["status"] == "succeeded"


@pytest.mark.parametrize(
    ("watching", "watched", "words"),
    [
        (WatchReport(True), True, "bubblewrap, watched"),
        (WatchReport(False), False, "bubblewrap, unwatched"),
        (None, None, "bubblewrap"),
    ],
)
def test_a_receipt_says_whether_the_run_was_watched(world, typed, watching, watched, words):
    world.approved(confined=True)
    assert exited_0_after(world, watching=watching)["watched"] is watched
    assert re.search(rf"sandbox +{words}\n", typed("receipt job"))


def test_an_admin_gives_them_to_a_member_and_is_warned(world, typed):
    said = typed("user add second --allow-socket docker.sock --allow-listen 8080 --allow-processes")
    assert "listen 8080, processes" in said and "ALL YOUR RIGHTS" in said
    found = typed("user set second --deny-socket docker.sock --allow-socket @db --deny-listen 8080 --json")
    assert (found["sockets"], found["listen"], found["processes"]) == (["@db"], [], True)
    assert not typed("user set second --deny-processes --json")["processes"]


def test_only_a_grave_warning_is_red(remit):
    remit("add", "job", "--shell", "true", "--socket", "docker.sock", "--network", "any")
    _, shown = at_terminal(remit, "review", "job")
    assert "\x1b[1;31mWarning: ALL YOUR RIGHTS" in shown and "\x1b[33mWarning: It may reach any host" in shown
