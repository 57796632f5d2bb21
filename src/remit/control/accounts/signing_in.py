"""Sign-in links, and the browsers that have used one."""

import hmac
from dataclasses import dataclass, field
from datetime import timedelta

from remit.control.accounts.people import find_person
from remit.control.accounts.tokens import in_person, issue, record
from remit.control.address import url_of
from remit.control.authenticate import actor_of, find_token
from remit.control.session import Session
from remit.home import Home, line_made_once
from remit.model.access.actor import Scope
from remit.model.access.tokens import Token, TokenKind, new_token_text
from remit.model.errors import Refused, Unauthenticated
from remit.store import Store, Transaction

LINK_LIFE = timedelta(minutes=15)
BROWSER_LIFE = timedelta(days=30)
_PAGE_KEY_SEED = "pages.key"


@dataclass(frozen=True)
class Browser:
    """A sign-in has two halves, and the store has only a digest of both together."""

    cookie: str = field(repr=False)
    """The browser also sends this to every other port of the host."""
    key: str = field(repr=False)
    """It is in the pages' addresses."""
    is_new: bool


def credential_of(cookie: str, key: str) -> str:
    """No token's own text has a colon, so no cookie from before there were keys can be split to pass for both."""
    return f"{cookie}:{key}"


def link(session: Session, owner: str | None = None, url: str | None = None) -> str:
    """For the actor or, from an admin, for another person."""
    if owner:
        session.require(Scope.ADMIN)
    name = owner or in_person(session)
    with session.changing() as tx:
        person = find_person(tx, name)
        tx.tokens.remove_expired_sign_ins(tx.now)
        issued = issue(tx, session.actor.name, person, "sign-in link", TokenKind.LINK, person.scopes, LINK_LIFE)
    return f"{url or url_of(session)}/sign-in?link={issued.text}"


def sign_in(store: Store, home: Home, text: str, held: str) -> Browser:
    """Use up a link, for a sign-in. `held` is the cookie that the browser has, which stays if it is as good."""
    with store.read() as tx:  # first, so that a stranger's guess never takes the lock
        _live_link(tx, text)
    seed, cookie = _page_key_seed(home), new_token_text()
    held_key, key = (hmac.digest(seed, each.encode(errors="replace"), "sha256")[:16].hex() for each in (held, cookie))
    with store.write() as tx:
        used = _live_link(tx, text)
        session, person = Session(store, home, actor_of(tx, used)), tx.owners.get_by_name(used.owner)
        tx.tokens.revoke([used.id], tx.now)
        scopes, kept = session.actor.scopes, find_token(tx, credential_of(held, held_key), TokenKind.BROWSER)
        if kept and (kept.owner, kept.scopes, kept.status(tx.now)) == (used.owner, scopes, "live"):
            return Browser(held, held_key, is_new=False)  # a new one would spoil the forms that are open in other tabs
        if keyless := find_token(tx, held, TokenKind.BROWSER):
            tx.tokens.revoke([keyless.id], tx.now)
        credential = credential_of(cookie, key)
        issued = issue(tx, used.created_by, person, "browser", TokenKind.BROWSER, scopes, BROWSER_LIFE, credential)
        record(session, tx, "signed-in", issued.token)
        return Browser(cookie, key, is_new=True)


def sign_out(session: Session) -> None:
    with session.changing() as tx:
        tx.tokens.revoke([session.actor.token_id or ""], tx.now)


def _page_key_seed(home: Home) -> bytes:
    """With it a second link can give a browser the key that it has. It is in no backup, and checks no sign-in."""
    try:
        return line_made_once(home.root / _PAGE_KEY_SEED, new_token_text).encode()
    except (OSError, ValueError) as error:
        raise Refused(f"{_PAGE_KEY_SEED} in Remit's home cannot be used: {error}.", code="store-unavailable") from error


def _live_link(tx: Transaction, text: str) -> Token:
    if not (found := find_token(tx, text, TokenKind.LINK)) or found.status(tx.now) != "live":
        raise Unauthenticated("That link has been used, or has expired.")
    return found
