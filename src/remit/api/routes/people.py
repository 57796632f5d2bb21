"""People and their tokens."""

from typing import Annotated

from fastapi import Path, Query
from pydantic import Field

from remit.api.paging import Paging, page, sliced
from remit.api.parsing import Body, Names, Ports
from remit.api.routing import Caller, Routes
from remit.api.shapes.common import Page
from remit.api.shapes.records import IssuedToken, Person, Token
from remit.control import documents
from remit.control.accounts import people, tokens
from remit.control.approval.approve import read_expiry
from remit.control.documents import Document
from remit.model.access.actor import Scope
from remit.model.grants.grant import Rights

router = Routes("People and tokens")

Who = Annotated[str, Path(description="Their name.")]


class NewToken(Body):
    name: str
    """What it is for. The audit trail shows it."""
    scopes: list[Annotated[str, Field(json_schema_extra={"enum": list(Scope)})]]
    expires: str | None = None
    """Such as `30d`, or `never`. By default 90 days."""
    owner: str | None = None
    """Whom it acts for. By default, whom this one does."""


class Bounds(Body):
    """The folders, hosts and other rights that a person may grant."""

    read: Names
    write: Names
    hosts: Names
    sockets: Names
    listen: Ports
    processes: bool = False


class NewPerson(Bounds):
    name: str
    admin: bool = False


class PersonChange(Body):
    admin: bool | None = None
    allow: Bounds | None = None
    deny: Bounds | None = None


@router.offer("GET /tokens", tokens.listed, Page[Token])
def list_tokens(
    session: Caller,
    window: Paging,
    everything: Annotated[bool, Query(alias="all", description="Revoked and expired ones too.")] = False,
) -> Document:
    """Everyone's, with the browsers that are signed in."""
    found = tokens.listed(session, ended_too=everything)
    return page(sliced(found, window, lambda each: f"{each.token.created_at} {each.token.id}", descending=True), _token)


@router.offer("POST /tokens", tokens.create, IssuedToken, 201, repeat="shown-once")
def create_token(session: Caller, body: NewToken) -> Document:
    return documents.issued(tokens.create(session, body.name, body.scopes, read_expiry(body.expires), body.owner))


@router.offer("DELETE /tokens/{token}", tokens.revoke, Token)
def revoke_token(session: Caller, token: Annotated[str, Path(description="Its id or name.")]) -> Document:
    return _token(tokens.revoke(session, token))


@router.offer("GET /people", people.listed, Page[Person])
def list_people(session: Caller, window: Paging) -> Document:
    """By name."""
    return page(sliced(people.listed(session), window, lambda each: each.name), documents.person)


@router.offer("POST /people", people.add, Person, 201)
def add_person(session: Caller, body: NewPerson) -> Document:
    return documents.person(people.add(session, body.name, admin=body.admin, allow=_rights(body)))


@router.offer("PATCH /people/{person}", people.change, Person)
def change_person(session: Caller, person: Who, body: PersonChange) -> Document:
    """Their grants that lie beyond the new bounds are revoked."""
    changed, _ = people.change(session, person, admin=body.admin, allow=_rights(body.allow), deny=_rights(body.deny))
    return documents.person(changed)


@router.offer("POST /people/{person}/disable", people.disable, Person)
def disable_person(session: Caller, person: Who) -> Document:
    """Ends their runs, stops their tasks and revokes their tokens."""
    return documents.person(people.disable(session, person))


@router.offer("POST /people/{person}/enable", people.enable, Person)
def enable_person(session: Caller, person: Who) -> Document:
    """They need new tokens, and resume their tasks themselves."""
    return documents.person(people.enable(session, person))


def _token(found: tokens.Listed) -> Document:
    return documents.token(found.token, found.status)


def _rights(given: Bounds | None) -> Rights:
    if given is None:
        return Rights()
    return Rights(
        read=tuple(given.read),
        write=tuple(given.write),
        network=tuple(given.hosts),
        sockets=tuple(given.sockets),
        listen=tuple(given.listen),
        processes=given.processes,
    )
