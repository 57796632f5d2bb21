"""Grants."""

from remit.control.documents.common import Document, instant
from remit.model.grants.grant import Grant


def grant(found: Grant) -> Document:
    """Without its revocation, which would change the receipts that quote it; the audit trail has that."""
    return {
        "id": found.id,
        "revision": found.revision,
        "permissions": found.authority.permissions.to_json(),
        "ignored": list(found.authority.ignored),
        "model_address": found.authority.provider and found.authority.provider.address,
        "path": found.authority.path,
        "toolchains": list(found.authority.toolchains),
        "grantor": found.grantor,
        "granted_at": instant(found.granted_at),
        "expires_at": instant(found.expires_at),
    }


def listed_grant(found: Grant) -> Document:
    return grant(found) | {"revoked_at": instant(found.revoked_at)}
