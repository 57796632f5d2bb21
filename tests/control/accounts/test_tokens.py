from datetime import timedelta

import pytest

from remit.control import lifecycle
from remit.control.accounts import people, tokens
from remit.control.authenticate import authenticate, refresh_session
from remit.control.queries import inspect
from remit.model.access.actor import Scope
from remit.model.errors import BadInput, Forbidden, Refused, Unauthenticated
from tests.support.served import member


def acting(world, text):
    return authenticate(world.store, world.home, text)


def test_only_a_digest_is_stored(world):
    text = tokens.create(world.session, "ci", ["schedule.read"]).text
    assert acting(world, f" {text}\r\n").actor.name == "owner (token ci)"
    assert not any(text.encode() in path.read_bytes() for path in world.home.root.glob("remit.db*"))


def test_a_token_expires_after_90_days_unless_told_otherwise(world):
    lives = {"usual": None, "brief": timedelta(hours=1), "lasting": "never"}
    texts = {name: tokens.create(world.session, name, ["admin"], life).text for name, life in lives.items()}
    for days, expired in ((1, "brief"), (89, "usual")):
        assert acting(world, texts[expired])
        world.advance(days=days)
        with pytest.raises(Unauthenticated, match="expired"):
            acting(world, texts[expired])
    assert acting(world, texts["lasting"])


def test_a_revoked_token_changes_nothing_even_in_a_session_that_is_open(world):
    world.enabled()
    session = acting(world, tokens.create(world.session, "ci", ["schedule.write"]).text)
    assert tokens.revoke(world.session, "ci").status == "revoked"
    for use in (lambda: lifecycle.pause(session, "job"), lambda: refresh_session(session)):
        with pytest.raises(Unauthenticated, match="revoked"):
            use()
    assert tokens.create(world.session, "ci", ["schedule.write"])


def test_a_change_names_its_token(world):
    world.enabled()
    lifecycle.pause(acting(world, tokens.create(world.session, "ci", ["schedule.write"]).text), "job")
    assert inspect.list_changes(world.session, "job", 1)[0].actor == "owner (token ci)"


def test_scopes_as_people_type_them(world):
    made = tokens.create(world.session, "ci", ["Schedule.Read, run.start", "sweep"])
    assert made.token.scopes == {Scope.READ, Scope.START, Scope.SWEEP}
    with pytest.raises(BadInput, match=r"schedule\.read"):
        tokens.create(world.session, "other", ["schedules.read"])
    with pytest.raises(BadInput, match="at least one"):
        tokens.create(world.session, "other", [])
    with pytest.raises(Refused, match="already"):
        tokens.create(world.session, "ci", ["admin"])


@pytest.mark.parametrize("scope", ["admin", "sweep"])
def test_a_member_cannot_hold_an_admins_scopes(world, scope):
    member(world)
    with pytest.raises(Forbidden):
        tokens.create(world.session, "wide", [scope], owner="second")


def test_a_token_cannot_make_another(world):
    with pytest.raises(Forbidden):
        tokens.create_own(member(world), "next", ["schedule.read"], None)


def test_an_admin_who_is_one_no_longer_loses_the_scope_and_their_grants(world):
    people.add(world.session, "second", admin=True)
    text = tokens.create(world.session, "all", ["admin", "schedule.read"], owner="second").text
    first, world.session = world.session, acting(world, text)
    world.enabled()
    people.change(first, "second", admin=False)
    assert acting(world, text).actor.scopes == {Scope.READ}
    assert world.state() == ("draft", "revoked")
