"""Routes for people and their tokens."""

from typing import Annotated

from fastapi import Path, Query
from pydantic import Field

from remit.api.paging import PageDocument, Paging, page_document, slice_page
from remit.api.parsing import Body
from remit.api.routing import Caller, Routes
from remit.api.shapes.definitions import Bounds
from remit.control import documents
from remit.control.accounts import people, tokens
from remit.control.approval.approve import parse_expiry
from remit.control.documents.people import IssuedTokenDocument, PersonDocument, TokenDocument
from remit.model.access.actor import Scope
from remit.model.access.permissions import BOUNDED_KINDS
from remit.model.grants.grant import Rights

router = Routes("People and tokens")

PersonName = Annotated[str, Path(description="Their name.")]


class NewToken(Body):
    name: str
    """What it is for. The audit trail shows it."""
    scopes: list[Annotated[str, Field(json_schema_extra={"enum": list(Scope)})]]
    expires: str | None = None
    """Such as `30d`, or `never`. By default 90 days."""
    owner: str | None = None
    """Whom it acts for. By default, whom this one does."""


class NewPerson(Bounds):  # type: ignore[misc]
    name: str
    admin: bool = False


class PersonChange(Body):
    admin: bool | None = None
    allow: Bounds | None = None
    deny: Bounds | None = None


@router.declare("GET /tokens", tokens.list_tokens)
def list_tokens(
    session: Caller,
    window: Paging,
    ended_too: Annotated[bool, Query(alias="all", description="Revoked and expired ones too.")] = False,
) -> PageDocument[TokenDocument]:
    """Everyone's, with the browsers that are signed in."""
    listed = tokens.list_tokens(session, ended_too=ended_too)
    listing = slice_page(listed, window, lambda item: f"{item.token.created_at} {item.token.id}", descending=True)
    return page_document(listing, _token_document)


@router.declare("POST /tokens", tokens.create, 201, repeat="shown-once")
def create_token(session: Caller, body: NewToken) -> IssuedTokenDocument:
    return documents.issued_token(
        tokens.create(session, body.name, body.scopes, parse_expiry(body.expires), body.owner)
    )


@router.declare("DELETE /tokens/{token}", tokens.revoke)
def revoke_token(session: Caller, token: Annotated[str, Path(description="Its id or name.")]) -> TokenDocument:
    return _token_document(tokens.revoke(session, token))


@router.declare("GET /people", people.list_people)
def list_people(session: Caller, window: Paging) -> PageDocument[PersonDocument]:
    """By name."""
    return page_document(slice_page(people.list_people(session), window, lambda person: person.name), documents.person)


@router.declare("POST /people", people.add, 201)
def add_person(session: Caller, body: NewPerson) -> PersonDocument:
    return documents.person(people.add(session, body.name, admin=body.admin, allow=_to_rights(body)))


@router.declare("PATCH /people/{person}", people.change)
def change_person(session: Caller, person: PersonName, body: PersonChange) -> PersonDocument:
    """Their grants that lie beyond the new bounds are revoked."""
    changed, _ = people.change(
        session, person, admin=body.admin, allow=_to_rights(body.allow), deny=_to_rights(body.deny)
    )
    return documents.person(changed)


@router.declare("POST /people/{person}/disable", people.disable)
def disable_person(session: Caller, person: PersonName) -> PersonDocument:
    """Ends their runs, stops their tasks and revokes their tokens."""
    return documents.person(people.disable(session, person))


@router.declare("POST /people/{person}/enable", people.enable)
def enable_person(session: Caller, person: PersonName) -> PersonDocument:
    """They need new tokens, and resume their tasks themselves."""
    return documents.person(people.enable(session, person))


def _token_document(listed: tokens.TokenWithStatus) -> TokenDocument:
    return documents.token(listed.token, listed.status)


def _to_rights(bounds: Bounds | None) -> Rights:
    if bounds is None:
        return Rights()
    return Rights.from_keys({kind.key: getattr(bounds, kind.argument) for kind in BOUNDED_KINDS})
