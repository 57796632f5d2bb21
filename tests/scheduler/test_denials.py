"""When a refusal makes a run denied, what its owner is told, and that the repair works."""

import sqlite3
from contextlib import closing

import pytest

from remit.model.outcome import Outcome, Reason, Refusal
from remit.model.refusals import identify_refusal, suggest_repair
from tests.support.model_server import call, finish
from tests.support.web import Website


def test_a_shell_task_is_denied_keeps_its_cadence_and_is_repaired(confined):
    world = confined
    with Website() as site:
        port = site.port
        script = f"curl -s http://127.0.0.1:{port}/ > $TMPDIR/page || true; cp $TMPDIR/page '{world.outside}/a b' 2>&-"
        world.enabled(confined=True, shell=script)
        receipt = world.run()
        assert (receipt["status"], receipt["reason"], receipt["exit_code"]) == ("denied", "permission", 1)
        assert receipt["repair"] == f"remit approve job --allow-host 127.0.0.1:{port} --allow-write {world.outside}"
        assert receipt["message"].endswith(receipt["repair"])
        assert receipt["repair"] in world.messages()[0]
        assert world.state() == ("enabled", None)
        world.repair(receipt)
        assert world.run()["refusals"] == []
    assert (world.outside / "a b").read_text() == "hello"


def test_a_refusal_that_a_success_did_without_is_told_once_and_blamed_for_nothing(world):
    script = 'mktemp -p . || true; true > "log-$(date +%s%N)" || true; eval "$(cat next)"'
    world.approved(confined=True, shell=script, verify="true")
    for step in ("true", "true", "false", "true > other"):
        (world.work / "next").write_text(step)
        last = world.run()
    assert world.outcomes() == ["succeeded", "succeeded", "exit-code", "permission"]
    assert world.notices() == ["refusal", "failure", "failure"]
    assert f"--allow-write {world.work}" in world.messages()[0]
    assert (len(last["refusals"]), f"write to {world.work}/other." in last["message"]) == (3, True)
    (world.work / "next").write_text("false")
    world.approve()
    assert world.run()["status"] == "denied", "a new grant starts afresh"


def test_an_agent_that_fails_after_its_command_was_refused_stops(world, model):
    model.play(call("shell", command="echo x 2> /dev/null > report"), finish("failure"))
    receipt = world.ran(prompt="Report.", model="scripted:any")
    assert f"did not allow it to write to {world.work}/report" in model.requests[1].results[0]
    assert (receipt["status"], world.state()) == ("denied", ("needs_attention", "permission"))
    assert receipt["message"].endswith(f"--allow-write {world.work} && remit resume job")


def test_a_failure_that_names_a_path_outside_the_grant_gets_a_hint(confined):
    world = confined
    (wanted := world.outside / "my notes.txt").write_text("notes")
    receipt = world.ran(shell=f"echo /usr/bin {world.home.database} /no/such/file \"'{wanted}'\"; false")
    assert (receipt["reason"], receipt["repair"]) == ("exit-code", f"remit approve job --allow-read '{wanted}'")
    assert receipt["repair"] in world.messages()[0]


def test_reading_a_database_is_no_refusal_and_writing_to_it_is(world):
    with closing(sqlite3.connect(world.work / "shop.db")) as database:
        database.execute("CREATE TABLE orders (item)")
    script = """/usr/bin/python3 -ISc 'import sqlite3; sqlite3.connect("shop.db").executescript("%s")'; false"""
    assert world.ran(shell=script % "SELECT * FROM orders")["reason"] == "exit-code"
    assert world.ran(shell=script % "DELETE FROM orders")["repair"] == f"remit approve job --allow-write {world.work}"


def test_a_folder_above_a_refused_write_is_not_offered_for_reading(confined):
    (parent := confined.outside / "a/b").mkdir(parents=True)
    assert confined.ran(shell=f"mkdir -p {parent}/new/sub")["repair"].startswith(
        f"remit approve job --allow-write {parent}"
    )
    assert "--allow-read" not in confined.runs()[0]["repair"]


def test_a_link_outside_the_grant_leads_into_it(confined):
    (link := confined.root / "link").symlink_to(confined.outside)
    assert confined.ran(shell=f"echo x > {link}/new", permissions={"write": [str(link)]})["status"] == "succeeded"
    assert (confined.outside / "new").exists()


def test_a_repair_names_nothing_twice():
    refusals = [Refusal("write", "/a/b/c", "/a/b/c"), Refusal("write", "/a/x", "/a"), Refusal("delete", "/d", "delete")]
    outcome = Outcome(Reason.PERMISSION, refusals=(*refusals, Refusal("write", "/remit")), unreadable=("/a", "/e"))
    assert str(suggest_repair(outcome, "job")) == "remit approve job --allow-write /a --allow-delete --allow-read /e"


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [("/a/2027-01-01.log", "/a/2027-02-13.log", True), ("/a/1.txt", "/a/2.txt", False), ("/a/b", "/a/c", False)],
)
def test_which_refusals_are_the_same(first, second, same):
    assert (identify_refusal(Refusal("write", first)) == identify_refusal(Refusal("write", second))) is same
