"""Queries on people, who own tasks, and on their tokens."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from sqlalchemy import bindparam, delete, func, insert, select, update

from remit.model.access.actor import Scope
from remit.model.access.permissions import Permissions
from remit.model.access.tokens import Token, TokenKind
from remit.model.people import Person
from remit.store.collections.base import AnyRow, Queries
from remit.store.prepared import PreparedStatement
from remit.store.schema import owners, tokens

_FIRST_SEQ = select(func.min(owners.alias().c.seq)).scalar_subquery()
_PEOPLE = select(
    *owners.c["name", "is_admin", "bounds", "disabled_at"], (owners.c.seq == _FIRST_SEQ).label("is_first")
).order_by(owners.c.seq)
_BY_NAME = PreparedStatement(_PEOPLE.where(owners.c.name == bindparam("named")))
_TOKENS = select(*(column for column in tokens.c if column.name != "seq")).order_by(tokens.c.seq.desc())
_BY_DIGEST = _TOKENS.where(tokens.c.digest == bindparam("wanted"))
_BY_ID = _TOKENS.where(tokens.c.id == bindparam("wanted"))


class OwnerQueries(Queries):
    def add(self, person: Person) -> None:
        self._write(insert(owners), [{"name": person.name} | _changeable_columns(person)])

    def save(self, person: Person) -> None:
        self._connection.execute(update(owners).where(owners.c.name == person.name).values(_changeable_columns(person)))

    def get_first(self) -> Person:
        """Return the first owner: the person for whom the store was created."""
        return _person_from_row(self._rows(_PEOPLE.limit(1))[0])

    def get_by_name(self, name: str) -> Person:
        return _person_from_row(_BY_NAME.rows(self._connection, {"named": name})[0])

    def list_all(self) -> list[Person]:
        return list(map(_person_from_row, self._rows(_PEOPLE)))


class TokenQueries(Queries):
    def add(self, token: Token) -> None:
        self._write(insert(tokens), [vars(token) | {"scopes": sorted(token.scopes)}])

    def find_by_digest(self, digest: str) -> Token | None:
        return next(map(_token_from_row, self._rows(_BY_DIGEST, wanted=digest)), None)

    def find_by_id(self, token_id: str) -> Token | None:
        return next(map(_token_from_row, self._rows(_BY_ID, wanted=token_id)), None)

    def list_for_owner(self, owner: str | None) -> list[Token]:
        """Return the owner's tokens, newest first, or everyone's if `owner` is None."""
        return list(map(_token_from_row, self._rows(_TOKENS.where(tokens.c.owner == owner) if owner else _TOKENS)))

    def revoke(self, ids: Sequence[str], now: datetime) -> None:
        live = update(tokens).where(tokens.c.id == bindparam("token"), tokens.c.revoked_at.is_(None))
        self._write(live, [{"token": token_id, "revoked_at": now} for token_id in ids])

    def remove_expired_sign_ins(self, expired_by: datetime) -> None:
        """Delete expired tokens other than bearer tokens. The audit trail keeps who signed in."""
        self._connection.execute(
            delete(tokens).where(tokens.c.kind != TokenKind.BEARER, tokens.c.expires_at <= expired_by)
        )


def _changeable_columns(person: Person) -> dict[str, Any]:
    return {"is_admin": person.is_admin, "bounds": person.bounds.to_json(), "disabled_at": person.disabled_at}


def _person_from_row(row: Sequence[Any]) -> Person:
    name, is_admin, bounds, disabled_at, is_first = row
    return Person(
        name, is_admin, bool(is_first), Permissions.from_json(bounds) if bounds else Permissions(), disabled_at
    )


def _token_from_row(row: AnyRow) -> Token:
    return replace(Token(**row._asdict()), scopes=frozenset(map(Scope, row.scopes)))
