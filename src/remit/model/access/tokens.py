"""The tokens by which programs and browsers show whom they act for. Only a hash of each is stored."""

import hashlib
import os
from base64 import urlsafe_b64encode
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Literal

from remit.model.access.actor import Scope
from remit.model.fast_dataclass import frozen

DEFAULT_LIFETIME = timedelta(days=90)

TokenStatus = Literal["live", "expired", "revoked"]


# How a token is presented: as a bearer token, in a sign-in link, by a browser that has signed in, or in a chat.
class TokenKind(StrEnum):
    BEARER = "bearer"
    LINK = "link"
    """A token in a sign-in link. It can only be exchanged, once, for a browser's."""
    BROWSER = "browser"
    CHAT = "chat"
    """What a paired chat account acts under. Nobody is ever shown its text."""
    CODE = "code"
    """A code that pairs a chat account. It can only be exchanged, once, for a chat's token."""


@frozen
class Token:
    """A token's stored record: its hash, its owner, its scopes and its lifetime."""

    id: str
    owner: str
    name: str
    kind: TokenKind
    digest: str
    scopes: frozenset[Scope]
    created_by: str
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None = None

    def status(self, now: datetime) -> TokenStatus:
        return "revoked" if self.revoked_at else "expired" if self.expires_at and self.expires_at <= now else "live"


def new_token_text() -> str:
    return "remit_" + urlsafe_b64encode(os.urandom(30)).decode()


def hash_token(text: str) -> str:
    """Hash a token's text for the store. A slow hash would add nothing, as the text is 240 random bits."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
