"""Whether the OpenClaw gateway is up, has its endpoint on, and takes an owner's token."""

from remit import vault
from remit.control.session import Session
from remit.engines.openclaw.errors import Trouble
from remit.model.errors import RemitError
from remit.operations.doctor.findings import Finding, failure, ok
from remit.operations.doctor.models import ANSWER_SECONDS


def check_gateway(session: Session, owner: str) -> Finding:
    from remit.engines.openclaw.exchange import Exchange

    gateway = session.config.openclaw.endpoint()
    with session.store.read() as tx:
        held = tx.secrets.owned_by(owner)
    try:
        Exchange(vault.with_key(session.home, gateway, held, is_first_owner=False)).knock(ANSWER_SECONDS)
    except RemitError as error:
        if error.code != "secret-missing":
            return failure("its token cannot be read.", error.message)
        return failure("it has no token.", f"remit secret set {gateway.key_variable}")
    except Trouble as trouble:
        return failure(trouble.detail, trouble.fix)
    return ok(f"{gateway.url} answers, and takes the token.")
