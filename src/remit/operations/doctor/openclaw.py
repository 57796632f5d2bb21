"""Doctor's check of the OpenClaw gateway. The table of engines names it, so that it is imported only if needed."""

from remit import vault
from remit.control.session import Session
from remit.engines.openclaw.errors import OpenClawError
from remit.model.advice import Command
from remit.model.errors import RemitError
from remit.operations.doctor.findings import Finding, failure, ok
from remit.operations.doctor.models import ANSWER_SECONDS


def check_gateway(session: Session, owner: str) -> Finding:
    """Check that the gateway is up, has its endpoint switched on, and takes this owner's token."""
    from remit.engines.openclaw.exchange import OpenClawClient

    gateway = session.config.openclaw.endpoint()
    with session.store.read() as tx:
        owner_secrets = tx.secrets.get_for_owner(owner)
    try:
        with_token = vault.add_endpoint_key(session.home, gateway, owner_secrets, is_first_owner=False)
        OpenClawClient(with_token).check_access(ANSWER_SECONDS)
    except RemitError as error:
        if error.code != "secret-missing":
            return failure("its token cannot be read.", error.message)
        return failure("it has no token.", Command("secret set", gateway.key_variable or ""))
    except OpenClawError as error:
        return failure(error.detail, error.fix)
    return ok(f"{gateway.url} answers, and takes the token.")
