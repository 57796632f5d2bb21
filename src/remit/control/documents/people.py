"""People, their tokens and their secrets."""

from typing import TYPE_CHECKING

from remit.control.documents.common import Document, instant
from remit.model.access.tokens import Token
from remit.model.people import Person

if TYPE_CHECKING:
    from remit.control.accounts.tokens import Issued
    from remit.control.secrets import Listed


def person(found: Person) -> Document:
    bounds = found.bounds
    return {
        "name": found.name,
        "admin": found.is_admin,
        "read": list(bounds.read),
        "write": list(bounds.write),
        "hosts": list(bounds.network),
        "sockets": list(bounds.sockets),
        "listen": list(bounds.listen),
        "processes": bounds.processes,
        "disabled_at": instant(found.disabled_at),
    }


def token(found: Token, status: str) -> Document:
    return {
        "id": found.id,
        "name": found.name,
        "owner": found.owner,
        "kind": found.kind,
        "scopes": sorted(found.scopes),
        "status": status,
        "created_by": found.created_by,
        "created_at": instant(found.created_at),
        "expires_at": instant(found.expires_at),
    }


def issued(found: "Issued") -> Document:
    return token(found.token, "live") | {"token": found.text}


def secret(found: "Listed") -> Document:
    kept = found.secret
    return {"name": kept.name, "set_at": instant(kept.set_at), "set_by": kept.set_by, "tasks": list(found.tasks)}
