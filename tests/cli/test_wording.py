from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from remit.cli.render.task_list import print_task_table
from remit.cli.terminal import Terminal
from remit.control.queries import inspect
from tests.support.in_process import commands
from tests.support.model_server import call, finish


@pytest.fixture
def cli(world, monkeypatch, capsys):
    monkeypatch.chdir(world.work)
    for name in ("define", "grants", "runs", "undo"):
        monkeypatch.setattr(f"remit.cli.commands.{name}.open_session", lambda: world.session)
    return commands(capsys)


def test_each_warning_names_its_task_when_several_are_approved(world, cli):
    loose = {"shell": "true", "permissions": {"unconfined": True}}
    world.apply(one=loose, two=loose)
    said = cli("approve --all --yes")
    assert "Warning for one: UNCONFINED" in said and "Warning for two: UNCONFINED" in said


def test_applying_an_edited_manifest_does_not_call_that_drift(world, cli):
    world.apply(job={"shell": "true"})
    (world.work / "remit.yaml").write_text("tasks: {job: {shell: date}}")
    said = cli("apply remit.yaml")
    assert "+shell: date" in said and "edited since" not in said


def test_lines_for_a_pipe_are_not_held_back_behind_those_for_standard_error(tmp_path, monkeypatch):
    with (tmp_path / "out").open("w") as stream:
        monkeypatch.setattr("sys.stdout", stream)
        Terminal(False).print_quote("A summary.")
        assert "A summary." in (tmp_path / "out").read_text()


def test_a_receipt_offers_undo_until_it_has_been_done(world, model, cli):
    model.play(call("write_file", path="new.txt", content="x"), finish())
    world.approved(confined=True, prompt="Write.", model="scripted:any", permissions={"write": ["."]})
    world.run()
    assert "remit undo" in cli("receipt job")
    cli("undo job --yes")
    assert "It was undone by" in (said := cli("receipt job")) and "remit undo" not in said


@pytest.mark.parametrize(("minutes", "expected"), [(-300, "overdue by 5h"), (300, "(in 5h)")])
def test_the_list_says_how_far_off_or_overdue_the_next_run_is(world, capsys, minutes, expected):
    world.approved(schedule="@daily")
    overview = inspect.get_task(world.session, "job")
    task = replace(overview.task, next_run_at=datetime.now(UTC) + timedelta(minutes=minutes))
    print_task_table(Terminal(False), [replace(overview, task=task)], {})
    assert expected in capsys.readouterr().out
