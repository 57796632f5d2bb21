"""Review's warnings about the hosts and secrets of a task's `setup`."""

import os
from collections.abc import Iterator

from remit.control.approval.offer import Offer
from remit.model.access.hosts import ANY
from remit.model.access.permissions import covers_path


def find_setup_warnings(offer: Offer) -> Iterator[str]:
    """Warn of a setup that may reach any host, and of one whose rights the work could come by."""
    permissions, definition = offer.authority.permissions, offer.task.definition
    secrets = ", ".join(permissions.setup_secrets)
    if permissions.unconfined:
        return
    if ANY in permissions.setup_network:
        sent = f"{secrets} and " if secrets else ""
        yield f"Its setup may reach any host, on your own network too, and send there {sent}whatever it can read."
    inputs = (os.path.join(definition.workspace, name) for name in ("package.json", "requirements.txt", "setup.py"))
    may_steer = any(covers_path(granted, path) for path in inputs for granted in permissions.write)
    if definition.is_agent and not definition.repository and may_steer and (secrets or permissions.setup_network):
        yield (
            "The agent may change the files that its next setup installs from, and so have code run with the setup's "
            f"{'hosts and secrets' if secrets else 'hosts'}. With `repository:`, each setup starts from a fresh clone."
        )
