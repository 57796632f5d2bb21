"""Whose audit trail has a change that concerns no one task."""

from remit.control import halt, secrets
from remit.control.accounts import people, signing_in
from remit.control.queries import inspect
from remit.control.session import Session
from remit.model.access.actor import Actor
from tests.support.pages import Person


def read_trail(session):
    return [(each.actor, each.action) for each in reversed(inspect.list_changes(session, None, 50))]


def test_admins_see_each_others_changes_to_the_installation_and_everyone_sees_a_halt(world):
    people.add(world.session, "second", admin=True)
    people.add(world.session, "support")
    second, support = (Session(world.store, world.home, Actor(name, name)) for name in ("second", "support"))
    before = len(read_trail(world.session)), len(read_trail(support))
    people.add(second, "third", admin=True)
    signing_in.create_link(second, "third", "http://127.0.0.1:1")
    secrets.put(second, "THEIRS", "not a real one")
    halt.halt(second, "a drill")
    halt.lift(second)
    halts = [("second", "halted"), ("second", "halt-lifted")]
    assert read_trail(world.session)[before[0] :] == [
        ("second", "person-added"),
        ("second", "sign-in-link-made"),
        *halts,
    ]
    assert read_trail(support)[before[1] :] == halts


def test_a_sign_out_is_recorded(world, http):
    Person(http).post("/sign-out")
    assert [action for _, action in read_trail(world.session)[-2:]] == ["signed-in", "signed-out"]
