"""A restart gives the schedule and the port to a new server at once, and the old one finishes its runs."""

import os
import pty
import signal
import time

import psutil
import pytest

from tests.operations.conftest import stand_ins  # noqa: F401
from tests.support.cli import wait_for
from tests.support.serving import BusyServer


def test_a_restart_misses_no_slot_and_cuts_off_no_run(remit):
    busy = BusyServer(remit)
    assert busy.health() == (200, "ok")
    assert remit.json("service", "restart")["handed_over"] == 1
    assert wait_for(lambda: sorted(each["state"] for each in remit.json("workers")) == ["draining", "live"])
    assert busy.goes_on_beating() and busy.health() == (200, "ok")

    busy.server.send_signal(signal.SIGHUP)  # to the process that a service manager knows, which is draining
    wait_for(lambda: busy.log.count("Serving") == 3 and len(busy.later_servers()) == 1)
    busy.finish_long_run()
    remit.wait_for_run("long")
    wait_for(lambda: "waiter.py" in " ".join(psutil.Process(busy.server.pid).cmdline()))
    busy.server.send_signal(signal.SIGHUP)
    wait_for(lambda: busy.log.count("Serving") == 4 and len(busy.later_servers()) == 1)
    assert busy.goes_on_beating() and busy.health() == (200, "ok")

    assert busy.stop() == 0 and not busy.later_servers()
    assert (remit.work / "result").read_text() == "whole\n"
    ran = (remit.work / "beats").read_text().split()
    assert sorted(ran) == sorted(run["id"] for run in remit.runs("beat", "succeeded"))


@pytest.mark.postgres
def test_a_node_hands_over_too(remit):
    busy = BusyServer(remit)
    worker = remit.start("worker", "--label", "gpu", "--workers", 3)
    wait_for(lambda: "Working" in worker.log.read_text())
    assert remit.json("service", "restart")["handed_over"] == 2
    assert wait_for(lambda: worker.log.read_text().count("3 runs at a time, with the labels gpu") == 2)
    assert busy.goes_on_beating() and busy.health() == (200, "ok")
    busy.finish_long_run()
    assert busy.stop() == 0 and remit.runs("long", "succeeded")


def test_a_new_server_that_cannot_start_leaves_the_old_one_at_work(remit):
    busy = BusyServer(remit)
    remit.configure("[scheduler]\nworkrs = 2")
    said = remit("service", "restart", expect=3).stderr
    assert "the old one stays" in said and "workrs" in said
    assert busy.goes_on_beating() and busy.health() == (200, "ok")
    remit.configure("[scheduler]\nworkers = 2")
    remit("service", "restart")
    assert "with 2 workers" in wait_for(lambda: busy.log.count("Serving") == 2 and busy.log)

    busy.server.kill()
    wait_for(lambda: not busy.later_servers())


def test_a_new_server_that_dies_is_started_again_while_the_old_one_drains(remit):
    busy = BusyServer(remit)
    remit("service", "restart")
    [new] = busy.later_servers()
    new.kill()
    wait_for(lambda: busy.log.count("Serving") == 3)
    assert busy.goes_on_beating() and remit.runs("long", "running")
    [newer] = busy.later_servers()
    busy.finish_long_run()
    wait_for(lambda: "Handed over" in busy.log)
    newer.kill()
    assert busy.server.wait(60) == 1  # so that a service manager starts another


def test_a_plain_drain_shows_everywhere(remit, stand_ins):  # noqa: F811
    remit.env["PATH"] = stand_ins.before(remit.env["PATH"])
    busy = BusyServer(remit)
    busy.server.terminate()
    wait_for(lambda: busy.health() == (503, "draining"))
    assert "draining" in remit("why", "beat").stdout
    assert "draining" in remit("list").stdout
    assert "draining" in remit("doctor", expect=1).stdout
    assert remit.json("service", "status")["draining"]
    assert "is draining" in remit("service", "restart", expect=3).stderr

    remit.start("serve", "--port", busy.url.rpartition(":")[2])
    assert busy.goes_on_beating() and busy.health() == (200, "ok")
    busy.finish_long_run()
    assert busy.server.wait(60) == 0 and remit.runs("long", "succeeded")


def test_a_second_stop_cancels_the_old_servers_runs_too(remit):
    busy = BusyServer(remit)
    remit("service", "restart")
    busy.server.terminate()
    wait_for(lambda: not busy.later_servers())
    assert remit.runs("long", "running")
    assert busy.stop() == 0
    assert remit.runs("long")[0]["reason"] == "shutdown"


def test_closing_its_terminal_stops_a_server(remit):
    ours, theirs = pty.openpty()
    name = os.ttyname(theirs)
    server = remit.serve(start_new_session=True, preexec_fn=lambda: os.close(os.open(name, os.O_RDWR)))
    time.sleep(0.1)
    os.close(theirs)
    os.close(ours)
    assert server.wait(60) == 0
    assert "Starting a new" not in server.log.read_text()
