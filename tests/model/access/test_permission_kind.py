"""Every row of the table of permissions works wherever permissions do."""

import inspect
from dataclasses import fields

import pytest

from remit.cli.commands import grants, people
from remit.model.access.permission_kind import ValueType
from remit.model.access.permissions import (
    BOUNDED_KINDS,
    KINDS_BY_KEY,
    PERMISSION_KINDS,
    Permissions,
    Right,
)
from remit.model.grants.grant import Rights, amend_permissions, list_rights
from remit.model.grants.narrowing import intersect_permissions
from remit.model.people import NO_WORKSPACE, Person

NOTHING = Permissions(tools=())
SAMPLES = {
    ValueType.SWITCH: "",
    ValueType.PATHS: "/srv",
    ValueType.SOCKETS: "@bus",
    ValueType.HOSTS: "example.com",
    ValueType.PORTS: "80",
    ValueType.GITHUB: "comment=1",
    ValueType.CREDENTIALS: "TOKEN=example.com",
}

every_kind = pytest.mark.parametrize("kind", PERMISSION_KINDS, ids=lambda kind: kind.key)


def sample_right(kind):
    return Right(kind.name, SAMPLES.get(kind.value_type, "ask"))


def grant_one(kind):
    return amend_permissions(NOTHING, Rights.from_rights([sample_right(kind)]), Rights())


def test_the_table_and_the_typed_fields_have_the_same_kinds():
    assert {field.name for field in fields(Rights)} == KINDS_BY_KEY.keys()
    assert {field.name for field in fields(Permissions)} == {*KINDS_BY_KEY, "unconfined"}


@every_kind
def test_a_right_can_be_granted_stored_narrowed_and_taken_back(kind):
    granted = grant_one(kind)
    assert list_rights(granted) == [sample_right(kind)]
    assert granted.in_words() != NOTHING.in_words()
    assert Permissions.from_json(granted.to_json()) == granted
    assert intersect_permissions(granted, granted) == granted
    assert intersect_permissions(granted, NOTHING) == NOTHING
    assert amend_permissions(granted, Rights(), Rights.from_rights([sample_right(kind)])) == NOTHING


@every_kind
def test_a_member_needs_bounds_for_just_the_bounded_kinds(kind):
    granted = grant_one(kind)
    assert bool(Person("mia").list_beyond_bounds(granted, NO_WORKSPACE)) == (
        KINDS_BY_KEY[kind.setup_key or kind.key] in BOUNDED_KINDS
    )
    bounds = granted.for_setup() if kind.setup_key else granted
    assert Person("mia", bounds=bounds).list_beyond_bounds(granted, NO_WORKSPACE) == []


@pytest.mark.parametrize(
    ("command", "verbs", "kinds"),
    [
        (grants.approve, ("allow", "deny"), PERMISSION_KINDS),
        (people.add, ("allow",), BOUNDED_KINDS),
        (people.set_bounds, ("allow", "deny"), BOUNDED_KINDS),
    ],
)
def test_the_commands_have_an_option_for_each_kind(command, verbs, kinds):
    options = {name for name in inspect.signature(command).parameters if name.startswith(("allow_", "deny_"))}
    assert options == {f"{verb}_{kind.name.replace('-', '_')}" for verb in verbs for kind in kinds}
