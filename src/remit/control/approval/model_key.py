"""Finds where an agent's API key will come from, and saves the approver's as a secret so that a service has it too."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from remit import vault
from remit.control import key_check, secrets
from remit.control.session import Session
from remit.model.advice import Command, linked_step, next_step
from remit.model.definition import AgentWork, Definition
from remit.model.errors import BadInput, RemitError
from remit.model.request import Endpoint
from remit.model.secrets.secret import check_secret_name, check_secret_value
from remit.store import Transaction


@dataclass(frozen=True)
class ModelKey:
    """Where the API key for a task's model will come from, as review shows it."""

    variable: str
    """The name of the secret or environment variable that holds the key."""
    source: str
    """Where the key comes from, in words."""
    warning: str | None = None
    value_to_save: str | None = field(default=None, repr=False)
    """The key from the approver's environment, if approval is to save it as a secret."""

    def as_unsaved(self) -> "ModelKey":
        """Return the key as it is for one run, whose grant saves nothing."""
        return ModelKey(self.variable, _describe_environment(self.variable)) if self.value_to_save else self


def find_model_keys(session: Session, tx: Transaction, definition: Definition) -> tuple[ModelKey, ...]:
    """Find where each key that Remit supplies, for the task's model or for a fallback, will come from."""
    if not isinstance(work := definition.work, AgentWork) or work.engine.remote:
        return ()
    return tuple(dict.fromkeys(key for model in work.models if (key := _find_key(session, tx, model))))


def _find_key(session: Session, tx: Transaction, model: str) -> ModelKey | None:
    try:
        endpoint = session.config.endpoint(model)
    except BadInput:
        return None  # review warns of that by itself
    if not (variable := endpoint.key_variable):
        return None
    owner_secrets = tx.secrets.get_for_owner(session.actor.owner)
    is_first_owner = tx.owners.get_by_name(session.actor.owner).is_first
    if not (name := endpoint.find_key_secret(owner_secrets)):
        if is_first_owner:
            return _find_key_in_environment(session, tx, endpoint, variable)
        return ModelKey(variable, f"your secret {variable}", f"You have no secret {variable}, so it cannot start yet.")
    source = f"your secret {name}"
    try:
        stored = vault.reveal(session.home, owner_secrets, [name])[name].strip()
    except RemitError as error:
        return ModelKey(name, source, error.message)
    if endpoint.key in (None, stored) or not is_first_owner:
        return ModelKey(name, source)
    differs = f"{variable} here differs from {source}, which is the one that runs use."
    set_secret = Command("secret set", name, piped_from=f"printenv {variable}")
    return ModelKey(name, source, f"{differs} " + next_step("To replace it", set_secret))


def save_model_keys(session: Session, tx: Transaction, keys: Sequence[ModelKey]) -> None:
    """Save each key from the approver's environment as a secret, unless that secret was set during the review."""
    for key in keys:
        if key.value_to_save and key.variable not in tx.secrets.get_for_owner(session.actor.owner):
            secrets.store_secret(session, tx, key.variable, key.value_to_save)


def _find_key_in_environment(session: Session, tx: Transaction, endpoint: Endpoint, variable: str) -> ModelKey:
    """Describe a key that no secret holds, and take it from this process's environment if it can be saved."""
    source = _describe_environment(variable)
    if not endpoint.key:
        warning: str = linked_step(f"{variable} is not set here, nor as a secret", Command("secret set", variable))
        return ModelKey(variable, source, warning)
    if session.config.has_url_from_environment(endpoint):
        return ModelKey(variable, source, f"Approval does not keep {variable}, as a service would lack its address.")
    try:
        check_secret_name(variable)
        check_secret_value(endpoint.key)
        key_check.check_secrets_key(session.home, tx)
    except RemitError as error:
        warning = f"{variable} cannot be kept as a secret, so it must be set where Remit runs the task"
        return ModelKey(variable, source, f"{warning}: " + error.message)
    warning = (
        f"Approval keeps {variable} from your environment as your secret, encrypted, so that a service has it too."
    )
    return ModelKey(variable, f"your secret {variable}", warning, endpoint.key)


def _describe_environment(variable: str) -> str:
    return f"{variable}, from where Remit runs the task"
