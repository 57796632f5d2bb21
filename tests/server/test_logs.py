import json
import logging
import os
import pty
import re
import warnings
from contextlib import closing
from datetime import datetime

import httpx2
import pytest

from remit.cli.server_log import server_log
from remit.control.accounts import tokens
from remit.control.approval.approve import GrantTerms, approve, make_offers
from remit.control.runs import run_actions
from remit.control.session import Session
from remit.home import Home
from remit.model.access.actor import Actor
from remit.store import Store
from tests.support.cli import wait_for
from tests.support.world import apply_file


def events(text):
    found = [json.loads(line) for line in text.splitlines()]
    assert all(datetime.fromisoformat(each["time"]).tzinfo and each["level"] and each["event"] for each in found)
    return found


def test_every_line_of_a_server_is_json(remit):
    remit.configure('[log]\nformat = "json"\n[api]\nport = 0')
    Home(remit.home).create()
    with closing(Store(remit.home / "remit.db", "owner")) as store:
        session = Session(store, Home(remit.home), Actor("tester", "owner"))
        apply_file(session, remit.manifest(job={"shell": "echo private; exit 3", "permissions": {"unconfined": True}}))
        approve(session, make_offers(session, None, GrantTerms()), enable=False)
        run_actions.start(session, "job")
        token = tokens.create(session, "monitor", ["schedule.read"]).text
    server = remit.start("serve")
    logged = server.log.read_text
    wait_for(lambda: "run-finished" in logged())
    url = events(logged().splitlines()[0])[0]["url"]
    remit.configure("[log")  # which the HTTP process has something to say about
    headers = {"Authorization": f"Bearer {token}"}
    assert "remit_scheduler_alive 1" in httpx2.get(f"{url}/metrics", headers=headers, timeout=60, trust_env=False).text
    server.terminate()
    assert server.wait() == 0
    found = events(logged())
    assert (found[0]["event"], found[-1]["event"], found[-1]["failed"]) == ("serving", "stopped", 1)
    assert "config" in [each["event"] for each in found]
    started, ended = (next(each for each in found if each["event"] == name) for name in ("run-started", "run-finished"))
    assert started["run"] == ended["run"] == remit.runs()[-1]["id"]
    expected = {"level": "warning", "task": "job", "owner": "owner", "status": "failed", "reason": "exit-code"}
    assert (ended | expected, ended["seconds"] > 0) == (ended, True)
    assert not re.search("sign-in|private", logged())


def test_the_reason_for_giving_up_is_json_too(remit):
    remit.configure('[log]\nformat = "json"')
    (remit.home / "remit.db").write_text("damaged")
    [only] = events(remit("tick", expect=3).stderr)
    assert (only["level"], only["event"], only["code"]) == ("error", "error", "store-damaged")


def test_what_libraries_say_becomes_json(capfd, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    with warnings.catch_warnings(), server_log(to_stderr=True, structured=True):
        warnings.simplefilter("always")
        warnings.warn("two\nlines", stacklevel=1)
        logging.getLogger("library").warning("\x1b[2J \udcff")
        logging.getLogger("remit.api.errors").error("It failed.", exc_info=ValueError("why"))
    warned, library, failed = events(capfd.readouterr().err)
    assert "two\nlines" in warned["message"]
    assert (library["event"], library["message"]) == ("other", "\x1b[2J \udcff")
    assert (failed["event"], failed["traceback"]) == ("http", "ValueError: why")


def test_a_file_gets_no_link_and_a_server_with_no_scheduler_is_healthy(remit):
    server = remit.start("serve", "--no-scheduler", "--port", 0)
    url = wait_for(lambda: re.search(r" at (http://\S+) ", server.log.read_text()))[1]
    assert "remit open" in server.log.read_text()
    assert "sign-in" not in server.log.read_text()
    answer = httpx2.get(f"{url}/healthz", timeout=60, trust_env=False)
    assert (answer.status_code, answer.json()) == (200, {"store": "ok", "scheduler": "off"})


@pytest.mark.parametrize(("options", "expected"), [((), "/sign-in?link="), (("--no-link",), "remit open")])
def test_a_terminal_gets_a_link_unless_it_is_not_wanted(remit, options, expected):
    controller, terminal = pty.openpty()
    remit.start("serve", "--no-scheduler", "--port", 0, *options, stdout=terminal)
    os.close(terminal)
    with open(controller) as shown:
        assert expected in shown.readline()
