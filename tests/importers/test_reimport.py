"""Importing twice, and what comes after an import."""

import pytest

from remit.control import secrets
from remit.control.importing import import_jobs
from remit.control.queries import inspect
from remit.control.tasks import propose
from remit.importers import FORMATS
from remit.manifest.writer import build_manifest, to_yaml
from remit.model.errors import Refused
from tests.importers.conftest import said


def changes(report):
    return [each.change for each in report.jobs]


def job(name, command="true", **more):
    return {"name": name, "schedule_cron": "0 9 * * *", "session_target": "shell", "payload_message": command} | more


@pytest.mark.parametrize("kind", FORMATS)
def test_print_import_export_and_apply_agree(world, bring, kind):
    printed = to_yaml(bring(kind, store=False).manifest)
    assert inspect.list_tasks(world.session) == []
    created = changes(bring(kind)).count("created")
    assert created >= 3
    bring.enable_all()
    exported = to_yaml(
        build_manifest({each.task.name: each.task.definition for each in inspect.list_tasks(world.session)})
    )
    for manifest in (printed, exported):
        assert [each.change for each in world.apply_text(manifest)] == ["unchanged"] * created
    assert changes(bring(kind)).count("unchanged") == len(inspect.list_tasks(world.session)) == created


def test_names_outlast_lines_that_are_added_or_moved(bring):
    backup, report = "0 2 * * * backup", "TARGET=a\n0 3 * * * report"
    before = [each.name for each in bring("crontab", f"{backup}\nTARGET=a\n0 3 * * * report").jobs]
    after = bring("crontab", f"0 1 * * * backup\n# moved\n\n{backup}\nTARGET=b\n0 3 * * * report\n{report}")
    assert changes(after) == ["created", "unchanged", "created", "kept"]
    assert [after.jobs[1].name, after.jobs[3].name] == before


def test_a_line_with_new_times_names_the_task_that_it_may_replace(bring):
    old = bring.one("crontab", "0 2 * * * backup")
    assert f"{old.name} runs the same thing" in said(bring.one("crontab", "0 4 * * * backup").job)


def test_only_a_draft_that_nobody_has_touched_is_brought_up_to_date(world, bring):
    names = ("untouched", "edited", "enabled")
    bring("openclaw-scheduler", [job(name, id=name) for name in names])
    propose.revise_task(world.session, "edited", {"shell": "mine"}, 1)
    world.approve("enabled", enable=True)
    again = bring("openclaw-scheduler", [job(f"{name} renamed", "new", id=name) for name in names])
    assert [(each.name, each.change) for each in again.jobs] == list(
        zip(names, ("changed", "kept", "kept"), strict=True)
    )
    assert world.task("edited")["definition"]["shell"] == "mine"
    assert (world.state("enabled")[0], world.task("enabled")["revision"]) == ("enabled", 1)


def test_a_task_of_the_users_own_keeps_its_name_and_gains_no_children(world, bring):
    world.enabled("backup")
    jobs = [job("Backup", id="1"), job("Upload", parent_id="1", trigger_on="success")]
    backup, upload = bring("openclaw-scheduler", jobs).jobs
    assert upload.keys["after"]["task"] == backup.name != "backup"
    assert (world.state("backup")[0], world.task("backup")["revision"]) == ("enabled", 1)
    assert changes(bring("openclaw-scheduler", jobs)) == ["unchanged", "unchanged"]


def test_a_parent_may_come_from_an_earlier_file(bring):
    bring("openclaw-scheduler", job("First", id="1"))
    child = bring.one("openclaw-scheduler", job("Second", parent_id="1", trigger_on="complete"))
    assert child.keys["after"] == {"task": "first", "on": "complete"}


def test_a_channel_that_is_added_later_is_taken_up(world, bring):
    assert "a channel named telegram-1001," in said(bring("openclaw-scheduler").jobs[1].job)
    world.configure('[channels.telegram-1001]\nwebhook = "https://hooks.example/chat"')
    assert changes(bring("openclaw-scheduler")) == ["unchanged", "changed", "changed"]
    assert world.task("health")["definition"]["notify"]["to"] == ["telegram-1001"]


def test_a_task_that_is_made_meanwhile_is_not_overwritten(world, bring):
    found = bring.read("openclaw-scheduler", job("Backup"))
    with pytest.raises(Refused, match="meanwhile"):
        import_jobs(world.session, "crontab", found, store=True, progress=lambda *_: world.enabled("backup"))
    assert world.state("backup")[0] == "enabled"


def sync(*tokens):
    return "\n".join(f'0 3 * * * echo "https://localhost/sync?token={token * 4}1111bbbb"' for token in tokens)


def test_lines_that_differ_only_in_a_credential_keep_their_tasks(world, bring):
    names = {}
    for tokens in ("a", "ab", "b", "cab", "bc"):
        for token, each in zip(tokens, bring("crontab", sync(*tokens)).jobs, strict=True):
            assert each.change == ("unchanged" if token in names else "created")
            assert names.setdefault(token, each.name) == each.name
        if tokens == "a":
            bring.enable_all()
    assert len(inspect.list_tasks(world.session)) == 3


def test_a_credential_with_a_new_value_makes_no_second_task(world, bring):
    a, b = bring("crontab", sync("a", "b")).jobs
    propose.revise_task(world.session, a.name, {**a.keys, "timeout": "5m"}, 1)
    swapped = bring("crontab", sync("b", "x")).jobs
    assert [(each.name, each.change) for each in swapped] == [(b.name, "unchanged"), (a.name, "kept")]
    assert f"remit secret set {a.secrets[0]}" in said(swapped[1].job)
    secrets.put(world.session, b.secrets[0], "a newer value")
    secrets.delete(world.session, a.secrets[0])
    for text in (sync("b"), sync("y", "z"), f"MODE=new\n{sync('z')}"):
        assert {each.name for each in bring("crontab", text).jobs} <= {a.name, b.name}
    assert len(inspect.list_tasks(world.session)) == 2


def test_a_variable_with_a_new_value_keeps_its_task_when_a_twin_comes(bring):
    first = bring.one("crontab", "DB=a\nPGPASSWORD=first-one\n@daily dump")
    new, old = bring("crontab", "DB=b\nPGPASSWORD=second-one\n@daily dump\nDB=a\n@daily dump").jobs
    assert (new.change, old.change, old.name) == ("created", "kept", first.name)


def test_another_address_with_a_credential_is_another_job(bring):
    for host in "ab":
        assert bring.one("crontab", f"@daily curl https://{host}.example/?token=aaaa1111").change == "created"
