"""Sign-in links, and the browsers that have used one."""

from datetime import timedelta

from remit.control.access import actor_of, find_token
from remit.control.address import url_of
from remit.control.people import find_person
from remit.control.session import Session
from remit.control.tokens import Issued, in_person, issue, record
from remit.home import Home
from remit.model.actor import Scope
from remit.model.errors import Unauthenticated
from remit.model.tokens import Token, TokenKind
from remit.store import Store, Transaction

LINK_LIFE = timedelta(minutes=15)
BROWSER_LIFE = timedelta(days=30)


def link(session: Session, owner: str | None = None, url: str | None = None) -> str:
    """For the actor or, from an admin, for another person."""
    if owner:
        session.require(Scope.ADMIN)
    name = owner or in_person(session)
    with session.changing() as tx:
        person = find_person(tx, name)
        tx.tokens.forget_sign_ins(tx.now)
        issued = issue(tx, session.actor.name, person, "sign-in link", TokenKind.LINK, person.scopes, LINK_LIFE)
    return f"{url or url_of(session)}/sign-in?link={issued.text}"


def sign_in(store: Store, home: Home, text: str, held: str) -> Issued | None:
    """Use up a link, for a token that the browser keeps. None if the one that it holds is as good."""
    with store.read() as tx:  # first, so that a stranger's guess never takes the lock
        _live_link(tx, text)
    with store.write() as tx:
        used = _live_link(tx, text)
        session, person = Session(store, home, actor_of(tx, used)), tx.owners.named(used.owner)
        tx.tokens.revoke([used.id], tx.now)
        scopes, kept = session.actor.scopes, find_token(tx, held, TokenKind.BROWSER)
        if kept and (kept.owner, kept.scopes, kept.status(tx.now)) == (used.owner, scopes, "live"):
            return None  # a new one would spoil the forms that are open in other tabs
        issued = issue(tx, used.created_by, person, "browser", TokenKind.BROWSER, scopes, BROWSER_LIFE)
        record(session, tx, "signed-in", issued.token)
        return issued


def sign_out(session: Session) -> None:
    with session.changing() as tx:
        tx.tokens.revoke([session.actor.token_id or ""], tx.now)


def _live_link(tx: Transaction, text: str) -> Token:
    if not (found := find_token(tx, text, TokenKind.LINK)) or found.status(tx.now) != "live":
        raise Unauthenticated("That link has been used, or has expired.")
    return found
