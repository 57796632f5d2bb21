"""The environment variables that make ordinary tools work in a sandbox, chiefly by pointing them at the proxy."""

from remit.model.access.permissions import Permissions

LOOPBACK = "127.0.0.1"
PROXY = ("127.0.0.77", 3128)
"""The proxy's address as a run sees it. Nothing listens there: the supervisor hands such connections to the proxy."""
PROXY_URL = "http://{}:{}".format(*PROXY)
PROXY_VARIABLES = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")


def sandbox_variables(permissions: Permissions, *, has_loopback: bool = True) -> dict[str, str]:
    """Return the variables for a confined run.

    `has_loopback` means that the run can connect to localhost without the proxy, as it must to reach its own servers.
    """
    if permissions.any_host and not permissions.credentials:
        return _ALWAYS
    return _ALWAYS | _PROXY | ({} if permissions.any_host else _LISTED_HOSTS) | (_NO_PROXY if has_loopback else {})


_ALWAYS = {"GIT_OPTIONAL_LOCKS": "0"}
_NO_PROXY = dict.fromkeys(("no_proxy", "NO_PROXY"), "localhost,127.0.0.1,::1,0.0.0.0")
# Even with no network at all, so that the receipt can name the host that was wanted.
_PROXY = dict.fromkeys(PROXY_VARIABLES, PROXY_URL)
_LISTED_HOSTS = {
    # Look names up over TCP, since the run has no UDP, and with no search domains.
    "RES_OPTIONS": "use-vc ndots:0",
    "LOCALDOMAIN": ".",
    # Otherwise their checks for updates would be reported as refusals.
    "npm_config_update_notifier": "false",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
}
