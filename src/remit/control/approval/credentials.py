"""Review's warnings about credentials, and about the rules that narrow a host to methods and paths."""

from collections.abc import Iterator

from remit.control.approval.offer import Offer
from remit.control.secrets import reveal
from remit.control.session import Session
from remit.model.access.credential_hosts import explain_unfit_value
from remit.model.access.request_rules import find_idle_rules, list_named_hosts
from remit.model.errors import RemitError


def find_credential_warnings(session: Session, offer: Offer) -> Iterator[str]:
    """Warn of an agent's secret that could be a credential, a value that cannot be one, and a rule with no effect."""
    permissions = offer.authority.permissions
    if offer.task.definition.is_agent and (permissions.network or permissions.any_host):
        hosts = list_named_hosts(permissions.network)
        host = hosts[0] if len(hosts) == 1 and not permissions.any_host else "HOST"
        if held := [name for name in permissions.secrets if not _explain_unfit(session, name)]:
            yield (
                f"The agent holds the real value of {', '.join(held)}, and text that it reads could make it give that "
                f"away. If a secret goes in an HTTP header, grant it as `credentials: {{{held[0]}: {host}}}` instead."
            )
    yield from filter(None, (_explain_unfit(session, name) for name in permissions.credential_names))
    for rule in (*find_idle_rules(permissions.network), *find_idle_rules(permissions.setup_network)):
        yield f"{rule} narrows nothing, as another entry of `network` allows every request to that host."


def _explain_unfit(session: Session, name: str) -> str | None:
    try:
        return explain_unfit_value(name, reveal(session, [name])[name])
    except RemitError:  # of which review already warns
        return None
