"""A restore gives back nothing that a person has taken away since, or else it starts halted."""

import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

from remit.control import halt, lifecycle, secrets
from remit.control.accounts import people
from remit.control.queries import inspect
from remit.control.runs import run_actions
from remit.control.webhooks import webhook_secrets
from remit.model.access.permissions import Permissions
from remit.model.grants.grant import Rights
from remit.model.grants.narrowing import intersect_permissions
from remit.operations.backups.create import back_up
from remit.operations.backups.restore import restore
from tests.operations.backups.test_backups import (
    OLD_FORMAT,
    file,  # noqa: F401
    put_back,
    reopen,
)
from tests.support.history import days_pass

CONFINED = {"shell": "true", "schedule": "every 1m", "permissions": {"network": ["a.example", "b.example"]}}


@pytest.fixture
def backup(file):  # noqa: F811
    return file


def hosts(world, name):
    return world.task(name)["grant"]["permissions"]["network"]


def test_pauses_deletions_and_narrowings_stay(world, backup):
    names = ("kept", "paused", "deleted", "denied", "edited", "guarded", "drafted", "expiring", "widened", "mended")
    world.enable_all(**dict.fromkeys(names, CONFINED))
    back_up(world.session, backup)
    lifecycle.pause(world.session, "paused")
    lifecycle.delete(world.session, "deleted")
    world.approve("denied", deny=Rights(network=("b.example",)))
    world.approve("expiring", expires=timedelta(hours=1))
    world.approve("widened", allow=Rights(network=("c.example",)))
    fewer, mended = CONFINED | {"permissions": {"network": ["a.example"]}}, CONFINED | {"shell": "echo mended"}
    world.apply(edited=fewer, guarded=CONFINED | {"approval": "required"}, drafted=fewer, mended=mended)
    for name in ("edited", "guarded", "mended"):
        world.approve(name, enable=True)

    for _ in range(2):  # the second time, from what the first left
        done = put_back(world, backup)
        assert done.halt is None and "deleted" not in inspect.list_task_names(world.session)
        assert world.state("paused") == ("paused", "requested")
        assert [world.state(name)[0] for name in ("guarded", "drafted", "mended")] == ["draft"] * 3
        assert [hosts(world, name) for name in ("denied", "edited")] == [["a.example"]] * 2
        assert hosts(world, "widened") == hosts(world, "kept") == ["a.example", "b.example"]
        assert world.task("expiring")["grant"]["expires_at"]
        assert inspect.get_task(world.session, "mended").task.definition.work.command == "true"
    carried = done.reconciliation.carried_over
    assert (carried.paused, carried.deleted) == (["paused"], ["deleted"])
    assert carried.narrowed == ["denied", "edited", "expiring"]
    world.apply(denied=CONFINED | {"shell": "echo again"})
    assert world.approve("denied").grant.authority.permissions.network == ("a.example",)


@pytest.mark.parametrize("was_approved", [True, False])
def test_a_right_that_was_requested_and_denied_since_stays_denied(world, backup, was_approved):
    world.apply(job=CONFINED)
    if was_approved:
        world.approve()
    back_up(world.session, backup)
    wider = CONFINED | {"permissions": {"network": ["a.example", "b.example", "c.example"]}}
    world.apply(job=wider)
    world.approve(deny=Rights(network=("c.example",)))
    put_back(world, backup)
    world.apply(job=wider)
    assert world.approve().grant.authority.permissions.network == ("a.example", "b.example")


def test_a_new_key_does_not_go_to_the_old_provider_and_what_was_made_since_is_named(world, backup, model):
    world.enabled(prompt="Look.", model="scripted:any")
    back_up(world.session, backup)
    world.home.config.write_text(world.home.config.read_text().replace("127.0.0.1", "localhost"))
    world.configure("")
    world.approve()
    world.approved("newer")
    secrets.put(world.session, "NEW_KEY", "for-the-new-address")
    carried = put_back(world, backup).reconciliation.carried_over
    assert (carried.changed, carried.gone) == (["job"], ["task newer", "secret NEW_KEY"])
    assert world.state() == ("draft", "changed")


def test_a_task_stays_deleted_when_the_old_store_has_forgotten_it(world, backup):
    world.enabled()
    back_up(world.session, backup)
    lifecycle.delete(world.session, "job")
    days_pass(world, 40)
    assert world.execute("SELECT id FROM tasks") == []
    assert (put_back(world, backup).halt, inspect.list_task_names(world.session)) == (None, [])


def test_people_secrets_caps_and_keys_stay_as_they_were_left(world, backup):
    people.add(world.session, "anna", admin=True)
    people.add(world.session, "ben", allow=Rights(network=("a.example", "b.example")))
    world.enable_all(job={"webhook": True}, capped={"daily_cap": 1})
    for name in ("KEPT", "DELETED", "REPLACED"):
        secrets.put(world.session, name, "the-first-value")
    webhook_secrets.rotate(world.session, "job")
    back_up(world.session, backup)
    people.change(world.session, "anna", admin=False)
    people.change(world.session, "ben", deny=Rights(network=("b.example",)))
    secrets.delete(world.session, "DELETED")
    secrets.put(world.session, "REPLACED", "the-second-value")
    rotated = webhook_secrets.rotate(world.session, "job").secret
    run_actions.start(world.session, "job", key="order-7")
    world.fire("capped")
    assert world.tick().succeeded == 2

    put_back(world, backup)
    _, anna, ben = people.list_people(world.session)
    assert (anna.is_admin, ben.bounds.network) == (False, ("a.example",))
    held = [each.secret.name for each in secrets.list_secrets(world.session)]
    assert secrets.reveal(world.session, held) == {"KEPT": "the-first-value", "REPLACED": "the-second-value"}
    assert webhook_secrets.reveal_secret(world.home, webhook_secrets.describe(world.session, "job").stored) == rotated
    run_actions.start(world.session, "job", key="order-7")
    world.fire("capped")
    assert world.tick().started == 0
    assert [run["status"] for run in world.runs()] == ["ambiguous"]


@pytest.mark.parametrize(
    ("mishap", "why"),
    [("lost", "is not here"), ("damaged", "could not be read"), ("new", "did not go on"), ("older", "did not go on")],
)
def test_it_starts_halted_if_the_old_store_cannot_say(world, backup, mishap, why):
    world.enabled("first")
    back_up(world.session, older := world.root / "older.tar.gz")
    world.advance(seconds=1)
    world.enabled()
    back_up(world.session, backup)
    lifecycle.pause(world.session, "job")
    if mishap == "older":
        put_back(world, older)
    world.store.close()
    if mishap == "damaged":
        world.home.database.write_bytes(world.home.database.read_bytes()[:20_000])
    elif mishap != "older":
        shutil.rmtree(world.home.root)
    if mishap == "new":
        world.home.create()
        reopen(world)
    assert why in put_back(world, backup).halt.reason
    assert (world.minute().started, world.state()[0]) == (0, "enabled")
    halt.lift(world.session)
    assert world.minute().succeeded == 2


def test_an_old_store_of_an_earlier_format_is_read_and_left_as_it_is(world):
    world.store.close()
    world.home.database.unlink()
    with closing(sqlite3.connect(world.home.database)) as connection:
        connection.executescript((OLD_FORMAT / "0003.sql").read_text())
        shutil.copy(world.home.database, copy := world.root / "copy.db")
        with connection:
            connection.execute("UPDATE tasks SET state = 'deleted', held_name = NULL WHERE name = 'archive'")
    before = world.home.database.read_bytes()
    done = put_back(world, copy)
    assert (done.halt, done.reconciliation.carried_over.deleted) == (None, ["archive"])
    assert (done.kept / "remit.db").read_bytes() == before


def test_revive_brings_back_what_was_deleted_by_mistake(world, backup):
    world.enabled()
    back_up(world.session, backup)
    lifecycle.delete(world.session, "job")
    world.store.close()
    done = restore(world.home, world.session.actor, backup, lambda _: True, world.store.clock, revive=True)
    reopen(world)
    assert "--revive" in done.halt.reason and world.state() == ("enabled", None)


@pytest.mark.parametrize(
    ("earlier", "later", "left"),
    [
        ({"write": ("/a",)}, {"write": ("/a/b", "/c")}, {"write": ("/a/b",)}),
        ({"write": ("/a",)}, {"read": ("/a",)}, {"read": ("/a",)}),
        ({"read": ("/a/b",)}, {"write": ("/a",)}, {"read": ("/a/b",)}),
        ({"read": ("/home/me",)}, {"read": ("/home/me/.ssh",)}, {}),
        ({"network": ("any",)}, {"network": ("a.example",)}, {"network": ("a.example",)}),
        ({"tools": ("shell", "fetch"), "delete": True}, {"tools": ("fetch",)}, {"tools": ("fetch",)}),
    ],
)
def test_what_two_grants_have_in_common(earlier, later, left):
    assert intersect_permissions(Permissions(**earlier), Permissions(**later), "/home/me") == Permissions(**left)
