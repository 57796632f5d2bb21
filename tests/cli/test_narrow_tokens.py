"""The commands, for a token that may change things but not read them."""

import pytest

from remit.control.accounts import tokens
from remit.model.access.actor import Scope
from remit.model.errors import Forbidden
from tests.support.in_process import commands


@pytest.fixture
def as_token(world, monkeypatch, capsys):
    def with_scope(scope):
        monkeypatch.setenv("REMIT_HOME", str(world.home.root))
        monkeypatch.setenv("REMIT_TOKEN", tokens.create(world.session, "narrow", [scope]).text)
        return commands(capsys)

    return with_scope


def test_edit_and_apply_show_nothing_of_the_task(world, as_token, monkeypatch):
    world.approved(shell="echo private")
    (manifest := world.work / "other.yaml").write_text("tasks: {job: {shell: date}}")
    monkeypatch.setenv("EDITOR", "cat")
    typed = as_token(Scope.WRITE)
    with pytest.raises(Forbidden):
        typed("edit job")
    assert "private" not in typed(f"apply {manifest} --dry-run") + str(typed(f"apply {manifest} --json"))
    assert world.state() == ("draft", "changed")


def test_run_gives_the_status_and_not_the_output(world, as_token):
    world.approved(shell="echo private")
    typed = as_token(Scope.START)
    assert "succeeded" in (said := typed("run job")) and "private" not in said
    assert set(typed("run job --json")) == {"id", "task", "task_id", "status", "reason"}
