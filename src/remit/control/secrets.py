"""Use cases for an owner's secrets: setting, listing and deleting them."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from remit import vault
from remit.control import key_check
from remit.control.session import Session, needs
from remit.model.access.actor import Scope
from remit.model.advice import Command, linked_step
from remit.model.channels.stored import is_address_secret
from remit.model.definition import AgentWork
from remit.model.errors import BadInput, NotFound, Refused
from remit.model.providers import KNOWN_PROVIDERS
from remit.model.repository import TOKEN_SECRET
from remit.model.secrets.logins import get_login_secret, is_login_secret
from remit.model.secrets.secret import Secret, check_secret_name, check_secret_value
from remit.model.task import Task
from remit.model.text.spelling import did_you_mean
from remit.store import Transaction


@dataclass(frozen=True)
class SecretUsage:
    """A stored secret, with the tasks and channels that use it."""

    secret: Secret
    tasks: tuple[str, ...]
    """The names of the tasks that use the secret, or would once approved."""
    channels: tuple[str, ...]
    """The names of the channels that cannot send without it."""

    @property
    def users(self) -> list[str]:
        """All that uses the secret, in words, with the channels first."""
        return [*(f"the channel {name}" for name in self.channels), *self.tasks]


def reveal(session: Session, names: Collection[str]) -> dict[str, str]:
    """Decrypt some of the owner's secrets, for Remit's own use. This checks no scope."""
    if not names:
        return {}
    with session.store.read() as tx:
        stored = tx.secrets.get_for_owner(session.actor.owner)
    return vault.reveal(session.home, stored, names)


@needs(Scope.APPROVE)
def put(session: Session, name: str, value: str, *, may_replace: bool = True) -> SecretUsage:
    """Set a secret, or replace its value."""
    name, value = check_secret_name(name), check_secret_value(value)
    with session.begin_change() as tx:
        if not may_replace and name in tx.secrets.get_for_owner(session.actor.owner):
            raise Refused(f"There is already a secret named {name}. Nothing was changed.", code="secret-exists")
        seal_and_store(session, tx, name, value)
    return find(session, name)


def store_secret(session: Session, tx: Transaction, name: str, value: str) -> None:
    """Encrypt and store a secret, in the caller's transaction. This checks no scope."""
    seal_and_store(session, tx, check_secret_name(name), check_secret_value(value))


def seal_and_store(session: Session, tx: Transaction, name: str, value: str) -> None:
    """Store a secret as `store_secret` does, under any name, even one that only Remit may use."""
    owner = session.actor.owner
    sealed = key_check.seal(session.home, tx, owner, name, value)
    action = "secret-replaced" if name in tx.secrets.get_for_owner(owner) else "secret-set"
    tx.secrets.put(Secret(owner, name, sealed, session.actor.name, tx.now))
    session.audit_change(tx, action, secret=name)


@needs(Scope.APPROVE)
def delete(session: Session, name: str) -> None:
    """Delete a secret. This needs no key, so it is the way to recover when secrets.key is lost."""
    with session.begin_change() as tx:
        _require_stored(session, name, tx.secrets.get_for_owner(session.actor.owner))
        tx.secrets.delete(session.actor.owner, name)
        session.audit_change(tx, "secret-deleted", secret=name)


@needs(Scope.APPROVE)
def find(session: Session, name: str) -> SecretUsage:
    by_name = {usage.secret.name: usage for usage in _list_usage(session)}
    _require_stored(session, name, by_name)
    return by_name[name]


@needs(Scope.READ)
def list_secrets(session: Session) -> list[SecretUsage]:
    return _list_usage(session)


def describe_own_use(name: str) -> str | None:
    """Say what Remit itself does with a secret of this well-known name, to complete "Remit uses it"."""
    if name == TOKEN_SECRET:
        return "to reach GitHub for your tasks"
    providers = (provider for provider, known in KNOWN_PROVIDERS.items() if name in known.key_variables)
    return next((f"for tasks whose model is from {provider}" for provider in providers), None)


def _list_usage(session: Session) -> list[SecretUsage]:
    with session.store.read() as tx:
        stored = tx.secrets.get_for_owner(session.actor.owner)
        tasks = tx.tasks.list_for_owner(session.actor.owner) if stored else []
    uses = {task.name: _find_secrets_used_by(session, task, stored) for task in tasks}
    channels = _find_secrets_of_channels(session) if stored else {}
    return [
        SecretUsage(
            secret,
            tuple(task for task in uses if name in uses[task]),
            tuple(channel for channel in channels if name in channels[channel]),
        )
        for name, secret in stored.items()
    ]


def _find_secrets_of_channels(session: Session) -> dict[str, Sequence[str]]:
    """Return the names of the owner's secrets that each channel uses. The config's use the first owner's."""
    with session.store.read() as tx:
        stored = [each for each in tx.channels.list_usable(session.actor.owner) if each.owner == session.actor.owner]
    uses: dict[str, Sequence[str]] = {}
    with suppress(BadInput):  # as for tasks
        if session.person.is_first:
            uses |= {name: settings.secret_names for name, settings in session.config.channels.items()}
    return uses | {each.name: (each.address_secret, *each.other_secrets, *uses.get(each.name, ())) for each in stored}


def _require_stored(session: Session, name: str, stored: Collection[str]) -> None:
    if name not in stored:
        if not (is_login_secret(name) or is_address_secret(name)):
            check_secret_name(name)
        hint = did_you_mean(
            name, list(stored) if session.may_read else [], linked_step("See them all", Command("secret list"))
        )
        raise NotFound(f"There is no secret named {name}. " + hint)


def _find_secrets_used_by(session: Session, task: Task, stored: Collection[str]) -> set[str]:
    """Return the names of the secrets that a task uses: its own, and those for GitHub, its model and MCP servers."""
    permissions = task.grant.authority.permissions if task.grant else task.definition.permissions
    names = set(permissions.all_secrets)
    try:
        if task.definition.is_on_github:
            names.update([TOKEN_SECRET, session.config.github.key_secret])
        if isinstance(work := task.definition.work, AgentWork):
            config = session.config
            endpoints = [config.endpoint_for(work)] if work.engine.remote else config.endpoints(work.models)
            names.update(filter(None, (endpoint.find_key_secret(stored) for endpoint in endpoints)))
        if permissions.server_tools:
            for server in session.config.tool_servers(permissions.server_tools):
                names.update([get_login_secret(server.name)] if server.takes_login else server.secret_names)
    except BadInput:
        pass  # A fault in the config must not stand in the way of replacing or deleting a secret.
    return names
