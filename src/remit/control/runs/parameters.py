"""Checks the values that an actor gives a run's parameters, and that the actor may give them."""

from remit.control.session import Session
from remit.model.access.actor import Scope
from remit.model.definition import Definition
from remit.model.errors import BadInput, Forbidden
from remit.model.parameters import GivenValues, ParameterValue, resolve_values


def accept_values(session: Session, task: str, definition: Definition, given: GivenValues) -> dict[str, ParameterValue]:
    """Return a value for each of a definition's parameters, or raise if one is wrong or is not the actor's to give.

    An agent takes a value as its owner's words, so free text can say all that a prompt can. Only an actor who could
    approve a new prompt may give it. A choice or a default has been reviewed, and a number cannot instruct.
    """
    try:
        values = resolve_values(task, definition.parameters, given)
    except BadInput as error:
        if not session.may_read:  # the message lists the task's parameters, or their choices
            error.message = "A parameter is unknown, missing or wrong. Only a token with schedule.read is told which."
        raise
    if definition.is_agent and not session.actor.has_scope(Scope.APPROVE):
        for name, parameter in definition.parameters.items():
            if parameter.is_free_text and values[name] != parameter.default:
                raise Forbidden(
                    f"An agent takes a parameter's free text as its owner's words, so giving it needs the scope "
                    f"{Scope.APPROVE}, which {session.actor.name} does not hold. A parameter with `choices` does not."
                )
    return values
