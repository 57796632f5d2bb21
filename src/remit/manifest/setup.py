"""Builds a task's `setup`: its command, and the hosts and secrets that only it has."""

from dataclasses import replace

from remit.manifest.errors import KeyFault, at_key
from remit.manifest.keys import TaskKeys
from remit.model.access.credential_hosts import add_credential_hosts, check_not_held, parse_credentials
from remit.model.access.hosts import ANY
from remit.model.access.permissions import Permissions
from remit.model.definition import ShellWork
from remit.model.secrets.secret import check_no_clash


def build_setup(own: TaskKeys, keys: TaskKeys, permissions: Permissions) -> tuple[ShellWork | None, Permissions]:
    """Return the setup's command, and the task's permissions with the setup's added."""
    if not (keys.setup and keys.setup.shell):
        if own.setup:
            raise KeyFault(("setup",), "needs `shell`, the command to run.")
        return None, permissions
    secrets = tuple(sorted(set(keys.setup.secrets or ())))
    with at_key("setup", "secrets"):
        check_no_clash(secrets, keys.env or {})
    if permissions.unconfined and own.setup and own.setup.network not in (None, (ANY,)):
        raise KeyFault(("setup", "network"), "would not hold, since `unconfined` lifts every limit.")
    network = () if permissions.unconfined else keys.setup.network or ()
    credentials = parse_credentials(keys.setup.credentials or {})
    if permissions.unconfined and credentials:
        raise KeyFault(("setup", "credentials"), "need the sandbox's proxy. Confine it, or use `secrets`.")
    with at_key("setup", "credentials"):
        check_no_clash(keys.setup.credentials or {}, keys.env or {})
        check_not_held(credentials, secrets)
    return ShellWork(keys.setup.shell), replace(
        permissions,
        setup_network=add_credential_hosts(network, credentials),
        setup_secrets=secrets,
        setup_credentials=credentials,
    )
