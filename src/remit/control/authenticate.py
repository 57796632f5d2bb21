"""From a token to a session."""

from dataclasses import replace

from remit.control.session import Session
from remit.home import Home
from remit.model.access.actor import Actor, Scope
from remit.model.access.tokens import Token, TokenKind, digest_of
from remit.model.advice import Command, next_step
from remit.model.errors import Unauthenticated
from remit.store import Store, Transaction


def authenticate(store: Store, home: Home, text: str, kind: TokenKind = TokenKind.BEARER) -> Session:
    with store.read() as tx:
        return Session(store, home, actor_of(tx, find_token(tx, text, kind)))


def renewed(session: Session) -> Session:
    """For a surface that outlasts a request: the token, its owner and the config are looked at afresh."""
    if session.actor.token_id is None:
        return replace(session)
    with session.store.read() as tx:
        now = actor_of(tx, tx.tokens.find_by_id(session.actor.token_id))
    kept = frozenset(scope for scope in Scope if now.holds(scope) and session.actor.holds(scope))
    return replace(session, actor=replace(session.actor, scopes=kept))


def find_token(tx: Transaction, text: str, kind: TokenKind) -> Token | None:
    token = tx.tokens.find_by_digest(digest_of(text.strip()))
    return token if token and token.kind is kind else None


def actor_of(tx: Transaction, token: Token | None) -> Actor:
    if token is None:
        raise Unauthenticated(
            "That token is not known. "
            + next_step("To make one", Command("token create", "NAME", "--scope schedule.read"))
        )
    if (person := tx.owners.get_by_name(token.owner)).disabled_at:
        raise Unauthenticated(f"{person.name} has been disabled.")
    if (status := token.status(tx.now)) != "live":
        raise Unauthenticated(f"That token has {'been revoked' if status == 'revoked' else status}.")
    name = f"{person.name} ({f'token {token.name}' if token.kind is TokenKind.BEARER else 'browser'})"
    return Actor(name, person.name, token.scopes & person.scopes, token.id)
