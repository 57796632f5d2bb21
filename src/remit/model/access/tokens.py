"""What a program or a browser shows to say whom it acts for. Only a digest of it is kept."""

import hashlib
import os
from base64 import urlsafe_b64encode
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from remit.model.access.actor import Scope

USUAL_LIFE = timedelta(days=90)


class TokenKind(StrEnum):
    BEARER = "bearer"
    LINK = "link"
    """In a sign-in link. It can only be exchanged, once, for a browser's."""
    BROWSER = "browser"


@dataclass(frozen=True)
class Token:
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

    def status(self, now: datetime) -> str:
        return "revoked" if self.revoked_at else "expired" if self.expires_at and self.expires_at <= now else "live"


def new_token_text() -> str:
    return "remit_" + urlsafe_b64encode(os.urandom(30)).decode()


def digest_of(text: str) -> str:
    """A slow hash would add nothing: the text is 240 random bits."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
