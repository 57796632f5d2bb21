"""The JSON documents of grants."""

from typing import Annotated, TypedDict

from remit.control.documents.common import PermissionsJson, instant
from remit.control.documents.scripts import ScriptDocument, script
from remit.model.grants.grant import Grant
from remit.model.text.formats import Instant, format_rfc3339


class GrantDocument(TypedDict):
    id: str
    revision: int
    permissions: PermissionsJson
    ignored: Annotated[list[str], "The targets whose refusal does not count against a run."]
    model_address: Annotated[str | None, "Where its model is reached, if it pins that."]
    fallback_addresses: Annotated[list[str], "Where each of its fallback models is reached."]
    path: Annotated[str, "The `PATH` that its runs get."]
    toolchains: list[str]
    scripts: Annotated[list[ScriptDocument], "The local scripts that its commands name, as they were approved."]
    grantor: str
    granted_at: Instant
    expires_at: Instant | None


def grant(grant: Grant) -> GrantDocument:
    """Describe a grant as tasks and receipts quote it. Its revocation is left out, so that no receipt changes later."""
    authority = grant.authority
    return {
        "id": grant.id,
        "revision": grant.revision,
        "permissions": PermissionsJson(authority.permissions.to_json()),
        "ignored": list(authority.ignored),
        "model_address": authority.provider.address if authority.provider else None,
        "fallback_addresses": [provider.address for provider in authority.fallback_providers],
        "path": authority.path,
        "toolchains": list(authority.toolchains),
        "scripts": list(map(script, authority.scripts)),
        "grantor": grant.grantor,
        "granted_at": format_rfc3339(grant.granted_at),
        "expires_at": instant(grant.expires_at),
    }


class ListedGrantDocument(GrantDocument):
    revoked_at: Instant | None


def listed_grant(listed: Grant) -> ListedGrantDocument:
    """Describe a grant for the list of a task's grants, which also says when each was revoked."""
    return {**grant(listed), "revoked_at": instant(listed.revoked_at)}
