"""Checks a token, and turns it into a session for the token's owner."""

from dataclasses import replace

from remit.control.session import Session
from remit.home import Home
from remit.model.access.actor import Actor, Scope
from remit.model.access.tokens import Token, TokenKind, hash_token
from remit.model.advice import Command, next_step
from remit.model.errors import Unauthenticated
from remit.store import Store, Transaction


def authenticate(store: Store, home: Home, text: str, kind: TokenKind = TokenKind.BEARER) -> Session:
    """Return a session for the token with this text. Raises Unauthenticated unless the token is valid."""
    with store.read() as tx:
        return Session(store, home, actor_for_token(tx, find_token(tx, text, kind)))


def refresh_session(session: Session) -> Session:
    """Return a copy of a long-lived session, with its token checked again and its cached person and config dropped.

    The copy can lose scopes, but never gains any. Raises Unauthenticated if the token is no longer valid.
    """
    if session.actor.token_id is None:
        return replace(session)
    with session.store.read() as tx:
        current = actor_for_token(tx, tx.tokens.find_by_id(session.actor.token_id))
    scopes = frozenset(scope for scope in Scope if current.has_scope(scope) and session.actor.has_scope(scope))
    return replace(session, actor=replace(session.actor, scopes=scopes))


def find_token(tx: Transaction, text: str, kind: TokenKind) -> Token | None:
    token = tx.tokens.find_by_digest(hash_token(text.strip()))
    return token if token and token.kind is kind else None


def actor_for_token(tx: Transaction, token: Token | None) -> Actor:
    """Return the actor that a token stands for, with the scopes that both the token and its owner hold.

    Raises Unauthenticated if the token is unknown, expired or revoked, or its owner is disabled.
    """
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
