"""Signing in to the pages: making a single-use link, exchanging it for a browser's credentials, and signing out."""

import hmac
from dataclasses import dataclass, field
from datetime import timedelta

from remit.control.accounts.people import find_person
from remit.control.accounts.tokens import audit_token_change, issue, require_person_or_admin
from remit.control.address import get_server_url
from remit.control.authenticate import actor_for_token, find_token
from remit.control.session import Session
from remit.home import Home, read_or_create_line
from remit.model.access.actor import Scope
from remit.model.access.tokens import Token, TokenKind, new_token_text
from remit.model.errors import Refused, Unauthenticated
from remit.store import Store, Transaction

LINK_LIFE = timedelta(minutes=15)
BROWSER_LIFE = timedelta(days=30)
_PAGE_KEY_SEED = "pages.key"


@dataclass(frozen=True)
class BrowserCredentials:
    """The two halves of a browser's sign-in. The store has only a digest of both together."""

    cookie: str = field(repr=False)
    """The half in a cookie. It is not enough alone, since a browser sends it to every port of the host."""
    key: str = field(repr=False)
    """The half that is in the pages' URLs."""
    is_new: bool
    """False if the browser was signed in already, and keeps its cookie."""


def join_credential(cookie: str, key: str) -> str:
    """Join the two halves of a sign-in into the text of its token.

    No token's own text has a colon, so a cookie that an older release issued with no key cannot be split to pass for
    both.
    """
    return f"{cookie}:{key}"


def create_link(session: Session, owner: str | None = None, url: str | None = None) -> str:
    """Make a single-use sign-in link for the actor or, if the actor is an admin, for `owner`."""
    if owner:
        session.require(Scope.ADMIN)
    name = owner or require_person_or_admin(session)
    with session.begin_change() as tx:
        person = find_person(tx, name)
        tx.tokens.remove_expired_sign_ins(tx.now)
        issued = issue(tx, session.actor.name, person, "sign-in link", TokenKind.LINK, person.scopes, LINK_LIFE)
        if person.name != session.actor.owner:
            session.audit_change(tx, "sign-in-link-made", also_for=person.name, person=person.name)
    return f"{url or get_server_url(session)}/sign-in?link={issued.text}"


def sign_in(store: Store, home: Home, link_text: str, old_cookie: str) -> BrowserCredentials:
    """Use up a sign-in link, whose token is `link_text`, and return the browser's credentials.

    `old_cookie` is the cookie that the browser already has. It is kept if it is valid for the same person and scopes.
    """
    with store.read() as tx:  # first, so that a stranger's guess never takes the lock
        _require_live_link(tx, link_text)
    seed, cookie = _read_page_key_seed(home), new_token_text()
    old_key, key = (
        hmac.digest(seed, value.encode(errors="replace"), "sha256")[:16].hex() for value in (old_cookie, cookie)
    )
    with store.write() as tx:
        link_token = _require_live_link(tx, link_text)
        session, person = Session(store, home, actor_for_token(tx, link_token)), tx.owners.get_by_name(link_token.owner)
        tx.tokens.revoke([link_token.id], tx.now)
        scopes, existing = session.actor.scopes, find_token(tx, join_credential(old_cookie, old_key), TokenKind.BROWSER)
        if existing and (existing.owner, existing.scopes, existing.status(tx.now)) == (
            link_token.owner,
            scopes,
            "live",
        ):
            # A new cookie would spoil the forms that are open in other tabs.
            return BrowserCredentials(old_cookie, old_key, is_new=False)
        if keyless := find_token(tx, old_cookie, TokenKind.BROWSER):
            tx.tokens.revoke([keyless.id], tx.now)
        credential = join_credential(cookie, key)
        issued = issue(
            tx, link_token.created_by, person, "browser", TokenKind.BROWSER, scopes, BROWSER_LIFE, credential
        )
        audit_token_change(session, tx, "signed-in", issued.token)
        return BrowserCredentials(cookie, key, is_new=True)


def sign_out(session: Session) -> None:
    with session.begin_change() as tx:
        tx.tokens.revoke([session.actor.token_id or ""], tx.now)
        session.audit_change(tx, "signed-out")


def _read_page_key_seed(home: Home) -> bytes:
    """Return the secret from which a cookie's key is derived, so that a second link gives a browser the same key.

    The seed is in no backup, and is never used to check a sign-in.
    """
    try:
        return read_or_create_line(home.root / _PAGE_KEY_SEED, new_token_text).encode()
    except (OSError, ValueError) as error:
        raise Refused(f"{_PAGE_KEY_SEED} in Remit's home cannot be used: {error}.", code="store-unavailable") from error


def _require_live_link(tx: Transaction, text: str) -> Token:
    if not (token := find_token(tx, text, TokenKind.LINK)) or token.status(tx.now) != "live":
        raise Unauthenticated("That link has been used, or has expired.")
    return token
