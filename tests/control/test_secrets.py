"""Setting secrets, the key that encrypts them, and what review says."""

import os
import pty
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from remit import vault
from remit.control import secrets
from remit.control.approval.approve import GrantTerms, approve, make_offers
from remit.control.approval.review import build_reviews
from remit.control.queries import inspect
from remit.model.access.actor import Actor
from remit.model.errors import BadInput, Refused
from remit.model.grants.grant import Rights
from remit.model.people import Person
from tests.support.cli import PROGRAM

AGENT = {"prompt": "Look.", "model": "anthropic:claude-sonnet-5-5"}


def reviewed(world):
    return next(build_reviews(world.session, make_offers(world.session, ["job"], GrantTerms())))


def test_the_commands(remit):
    def typed(*arguments, value, **options):
        return remit("secret", "set", *arguments, input=value, stdin=None, **options)

    remit.approved(shell='printf %s "$TOKEN" | wc -c', permissions={"secrets": ["TOKEN"], "unconfined": True})
    assert "used by job" in typed("TOKEN", value="hunter22\n\r\n").stdout
    assert remit.run()["summary"].strip() == "9"
    [listed] = remit.json("secret", "list")
    assert (list(listed), listed["tasks"]) == (["name", "set_at", "set_by", "tasks", "channels"], ["job"])
    refused = typed("TOKEN", "--hunter33", value="", expect=2).stderr
    assert "never an argument" in refused
    assert "hunter33" not in refused
    assert "--yes" in remit("secret", "delete", "TOKEN", expect=3).stderr
    assert remit.json("secret", "delete", "TOKEN", "--yes") == listed
    assert "secret-deleted" in remit("audit").stdout


@pytest.mark.parametrize(
    ("name", "words"),
    [("GEMINI_API_KEY", "model is from google"), ("GITHUB_TOKEN", "to reach GitHub"), ("SHOP", "permissions.secrets")],
)
def test_a_new_secret_says_how_it_comes_to_be_used(remit, name, words):
    assert words in remit("secret", "set", name, input="hunter22", stdin=None).stdout


@pytest.mark.parametrize(("typed", "status"), [(b"hunter22\n", 0), (b"hunter22\nsecond line", 2)])
def test_a_terminal_hides_the_value_and_refuses_a_paste_of_several_lines(remit, typed, status):
    controller, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    process = subprocess.Popen([PROGRAM, "secret", "set", "TOKEN"], env=remit.env, **streams)
    shown = b""
    while b"not shown" not in shown:
        shown += os.read(controller, 4096)
    os.write(controller, typed)
    assert process.wait() == status
    assert b"hunter22" not in os.read(controller, 4096)
    os.close(controller)
    os.close(terminal)


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("A", " \n", "empty"),
        ("A", "short", "at least 6"),
        ("A", "with\0null", "NUL"),
        ("A", "é" * 40_000, "64 KiB"),
        ("PATH", "hunter22", "Remit sets PATH"),
        ("a-b", "hunter22", "like a variable"),
    ],
    ids=range(6),
)
def test_bad_secrets_are_refused(world, name, value, words):
    with pytest.raises(BadInput, match=words):
        secrets.put(world.session, name, value)
    assert secrets.list_secrets(world.session) == []


def test_first_secrets_set_at_once_share_one_private_key(world):
    values = {f"S{number}": f"value-{number}" for number in range(6)}
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda name: secrets.put(world.session, name, values[name]), values))
    assert secrets.reveal(world.session, values) == values
    assert vault.key_file(world.home).stat().st_mode & 0o777 == 0o600


def test_a_secret_belongs_to_one_owner_and_name(world):
    kept = secrets.put(world.session, "A", "hunter22").secret
    other = replace(world.session, actor=Actor("someone", "other"))
    with world.store.write() as tx:
        tx.owners.add(Person("other", is_admin=True))
    assert secrets.list_secrets(other) == inspect.list_changes(other, None, 10) == []
    for moved in (replace(kept, name="B"), replace(kept, owner="other")):
        with pytest.raises(Refused, match="does not fit"):
            vault.reveal(world.home, {moved.name: moved}, [moved.name])


def test_changes_are_audited(world):
    secrets.put(world.session, "A", "hunter22")
    secrets.put(world.session, "A", "hunter33")
    secrets.delete(world.session, "A")
    assert [
        (each.action, each.actor, each.task, each.detail) for each in inspect.list_changes(world.session, None, 9)
    ] == [(f"secret-{action}", "tester", None, {"secret": "A"}) for action in ("deleted", "replaced", "set")]


@pytest.mark.parametrize(("content", "words"), [(None, "missing"), ("", "damaged"), ("A" * 43 + "=", "does not fit")])
def test_a_lost_key_is_not_replaced_until_its_secrets_are_deleted(world, content, words):
    secrets.put(world.session, "A", "hunter22")
    world.approved(permissions={"secrets": ["A"], "unconfined": True})
    key = vault.key_file(world.home)
    key.unlink() if content is None else key.write_text(content)
    with pytest.raises(Refused, match=f"{words}.*remit secret delete"):
        secrets.put(world.session, "B", "hunter33")
    assert (key.read_text() if key.exists() else None) == content
    assert words in world.run()["message"]
    assert words in str(reviewed(world).warnings)
    secrets.delete(world.session, "A")
    secrets.put(world.session, "A", "hunter44")
    assert world.run()["status"] == "succeeded"


def test_review_lists_secrets_and_warns(world):
    secrets.put(world.session, "A", "hunter22")
    world.apply(job={"shell": "true", "permissions": {"secrets": ["A", "B"], "network": "any"}})
    found = reviewed(world)
    assert found.allowed["secrets"] == ["A, B"]
    assert "send A, B to any host" in str(found.warnings)
    assert [name for name in "AB" if f"remit secret set {name}" in str(found.warnings)] == ["B"]


def test_a_secret_may_not_share_a_name_with_a_variable(world):
    with pytest.raises(BadInput, match=r"remit\.yaml:1.*A is both"):
        world.apply(job={"shell": "true", "env": {"A": "1"}, "permissions": {"secrets": ["A"]}})
    world.approved(env={"A": "1"})
    with pytest.raises(BadInput, match="A is both"):
        world.approve(allow=Rights(secrets=("A",)))


def test_approval_keeps_a_model_key_and_never_overwrites_one(world, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "first-dummy-key")
    world.apply(job=AGENT)
    assert "Approval keeps ANTHROPIC_API_KEY" in str(reviewed(world).warnings)
    assert secrets.list_secrets(world.session) == []
    world.approve()
    assert "ANTHROPIC_API_KEY" not in str(reviewed(world).warnings)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "second-dummy-key")
    assert "| remit secret set ANTHROPIC_API_KEY" in str(reviewed(world).warnings)
    assert "dummy-key" not in repr(reviewed(world))
    world.approve()
    assert secrets.reveal(world.session, ["ANTHROPIC_API_KEY"]) == {"ANTHROPIC_API_KEY": "first-dummy-key"}
    assert secrets.find(world.session, "ANTHROPIC_API_KEY").tasks == ("job",)


def test_a_key_set_during_review_stays(world, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "first-dummy-key")
    world.apply(job=AGENT)
    offered = make_offers(world.session, ["job"], GrantTerms())
    secrets.put(world.session, "ANTHROPIC_API_KEY", "second-dummy-key")
    approve(world.session, offered, enable=False)
    assert secrets.reveal(world.session, ["ANTHROPIC_API_KEY"]) == {"ANTHROPIC_API_KEY": "second-dummy-key"}


def test_a_key_is_found_under_any_of_its_names(world, monkeypatch):
    for name in ("GEMINI_API_KEY", "GOOGLE_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    secrets.put(world.session, "GOOGLE_API_KEY", "first-dummy-key")
    world.apply(job=AGENT | {"model": "google:gemini-3.8-flash"})
    assert reviewed(world).policies["model key"] == "your secret GOOGLE_API_KEY"


def test_a_key_is_not_kept_without_the_address_that_it_is_for(world, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-proxys-dummy-key")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://proxy.example")
    world.apply(job={"prompt": "Say hello.", "model": "anthropic:any"})
    assert "Approval does not keep ANTHROPIC_API_KEY" in str(reviewed(world).warnings)
    world.approve()
    assert secrets.list_secrets(world.session) == []
    world.configure('[providers.anthropic]\nurl = "http://proxy.example"')
    world.approve()
    assert secrets.find(world.session, "ANTHROPIC_API_KEY").tasks == ("job",)
