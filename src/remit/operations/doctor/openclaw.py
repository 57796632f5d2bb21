"""Whether the OpenClaw gateway is up, has its endpoint on, and takes an owner's token."""

from remit import vault
from remit.control.session import Session
from remit.engines.openclaw.errors import OpenClawError
from remit.model.advice import Command
from remit.model.errors import RemitError
from remit.operations.doctor.findings import Finding, failure, ok
from remit.operations.doctor.models import ANSWER_SECONDS


def check_gateway(session: Session, owner: str) -> Finding:
    from remit.engines.openclaw.exchange import OpenClawClient

    gateway = session.config.openclaw.endpoint()
    with session.store.read() as tx:
        held = tx.secrets.get_for_owner(owner)
    try:
        OpenClawClient(vault.add_endpoint_key(session.home, gateway, held, is_first_owner=False)).check_access(
            ANSWER_SECONDS
        )
    except RemitError as error:
        if error.code != "secret-missing":
            return failure("its token cannot be read.", error.message)
        return failure("it has no token.", Command("secret set", gateway.key_variable or ""))
    except OpenClawError as trouble:
        return failure(trouble.detail, trouble.fix)
    return ok(f"{gateway.url} answers, and takes the token.")
