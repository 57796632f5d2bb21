"""Setting, listing and deleting an owner's secrets."""

from collections.abc import Collection
from dataclasses import dataclass

from remit import vault
from remit.control import key_check
from remit.control.session import Session, needs
from remit.model.access.actor import Scope
from remit.model.advice import Command, linked_step
from remit.model.definition import AgentWork
from remit.model.errors import BadInput, NotFound
from remit.model.repository import TOKEN_SECRET
from remit.model.secrets.secret import Secret, check_secret_name, check_secret_value
from remit.model.task import Task
from remit.model.text.spelling import did_you_mean
from remit.store import Transaction


@dataclass(frozen=True)
class Listed:
    secret: Secret
    tasks: tuple[str, ...]
    """Those that use it, or would once approved."""


def reveal(session: Session, names: Collection[str]) -> dict[str, str]:
    if not names:
        return {}
    with session.store.read() as tx:
        held = tx.secrets.get_for_owner(session.actor.owner)
    return vault.reveal(session.home, held, names)


@needs(Scope.APPROVE)
def put(session: Session, name: str, value: str) -> Listed:
    with session.changing() as tx:
        keep(session, tx, name, value)
    return find(session, name)


def keep(session: Session, tx: Transaction, name: str, value: str) -> None:
    owner = session.actor.owner
    check_secret_name(name)
    sealed = key_check.seal(session.home, tx, owner, name, check_secret_value(value))
    action = "secret-replaced" if name in tx.secrets.get_for_owner(owner) else "secret-set"
    tx.secrets.put(Secret(owner, name, sealed, session.actor.name, tx.now))
    session.note(tx, action, secret=name)


@needs(Scope.APPROVE)
def delete(session: Session, name: str) -> None:
    """It needs no key, so that it is the way on when the key is lost."""
    with session.changing() as tx:
        _require(session, name, tx.secrets.get_for_owner(session.actor.owner))
        tx.secrets.delete(session.actor.owner, name)
        session.note(tx, "secret-deleted", secret=name)


@needs(Scope.APPROVE)
def find(session: Session, name: str) -> Listed:
    by_name = {each.secret.name: each for each in _listed(session)}
    _require(session, name, by_name)
    return by_name[name]


@needs(Scope.READ)
def listed(session: Session) -> list[Listed]:
    return _listed(session)


def _listed(session: Session) -> list[Listed]:
    with session.store.read() as tx:
        held = tx.secrets.get_for_owner(session.actor.owner)
        tasks = tx.tasks.list_for_owner(session.actor.owner) if held else []
    uses = {task.name: _used_by(session, task, held) for task in tasks}
    return [Listed(secret, tuple(task for task in uses if name in uses[task])) for name, secret in held.items()]


def _require(session: Session, name: str, held: Collection[str]) -> None:
    if check_secret_name(name) not in held:
        hint = did_you_mean(
            name, list(held) if session.may_read else [], linked_step("See them all", Command("secret list"))
        )
        raise NotFound(f"There is no secret named {name}. " + hint)


def _used_by(session: Session, task: Task, held: Collection[str]) -> set[str]:
    permissions = task.grant.authority.permissions if task.grant else task.definition.permissions
    names = set(permissions.secrets)
    try:
        if task.definition.is_on_github:
            names.update([TOKEN_SECRET, session.config.github.key_secret])
        if isinstance(work := task.definition.work, AgentWork):
            names.update(filter(None, [session.config.endpoint_for(work).find_key_secret(held)]))
        if permissions.server_tools:
            for server in session.config.tool_servers(permissions.server_tools):
                names.update(server.secret_names)
    except BadInput:
        pass  # A fault in the config must not stand in the way of replacing or deleting a secret.
    return names
