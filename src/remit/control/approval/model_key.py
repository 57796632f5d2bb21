"""Where an agent's model key will come from, and keeping the approver's so that a service has it too."""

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
    variable: str
    source: str
    """In words, for review."""
    warning: str | None = None
    to_keep: str | None = field(default=None, repr=False)


def find_model_key(session: Session, tx: Transaction, definition: Definition) -> ModelKey | None:
    if not isinstance(work := definition.work, AgentWork) or work.engine.remote:
        return None
    try:
        endpoint = session.config.endpoint(work.model)
    except BadInput:
        return None  # review warns of that by itself
    if not (variable := endpoint.key_variable):
        return None
    held = tx.secrets.get_for_owner(session.actor.owner)
    is_first = tx.owners.get_by_name(session.actor.owner).is_first
    if not (name := endpoint.find_key_secret(held)):
        if is_first:
            return _from_environment(session, tx, endpoint, variable)
        return ModelKey(variable, f"your secret {variable}", f"You have no secret {variable}, so it cannot start yet.")
    source = f"your secret {name}"
    try:
        stored = vault.reveal(session.home, held, [name])[name].strip()
    except RemitError as error:
        return ModelKey(name, source, error.message)
    if endpoint.key in (None, stored) or not is_first:
        return ModelKey(name, source)
    differs = f"{variable} here differs from {source}, which is the one that runs use."
    return ModelKey(
        name,
        source,
        (f"{differs} " + next_step("To replace it", Command("secret set", name, piped_from=f"printenv {variable}"))),
    )


def keep_model_key(session: Session, tx: Transaction, key: ModelKey | None) -> None:
    # One that was set during the review stays.
    if key and key.to_keep and key.variable not in tx.secrets.get_for_owner(session.actor.owner):
        secrets.keep(session, tx, key.variable, key.to_keep)


def _from_environment(session: Session, tx: Transaction, endpoint: Endpoint, variable: str) -> ModelKey:
    source = f"{variable}, from where Remit runs the task"
    if not endpoint.key:
        return ModelKey(
            variable,
            source,
            linked_step(f"{variable} is not set here, nor as a secret", Command("secret set", variable)),
        )
    if session.config.has_url_from_environment(endpoint):
        return ModelKey(variable, source, f"Approval does not keep {variable}, as a service would lack its address.")
    try:
        check_secret_name(variable)
        check_secret_value(endpoint.key)
        key_check.check(session.home, tx)
    except RemitError as error:
        cannot = f"{variable} cannot be kept as a secret, so it must be set where Remit runs the task"
        return ModelKey(variable, source, (f"{cannot}: " + error.message))
    kept = f"Approval keeps {variable} from your environment as your secret, encrypted, so that a service has it too."
    return ModelKey(variable, f"your secret {variable}", kept, endpoint.key)
