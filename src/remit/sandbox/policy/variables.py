"""The variables that fit ordinary tools to a sandbox."""

from remit.model.access.permissions import Permissions

LOOPBACK = "127.0.0.1"
PROXY = ("127.0.0.77", 3128)
"""Nothing listens there. The supervisor takes a connection to it for one to the egress proxy."""
PROXY_URL = "http://{}:{}".format(*PROXY)
PROXY_VARIABLES = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")


def sandbox_variables(permissions: Permissions, *, has_loopback: bool = True) -> dict[str, str]:
    """`has_loopback`: the run can connect to this machine without the proxy, as it must to reach its own servers."""
    return _ALWAYS if permissions.any_host else _ALWAYS | _NETWORK | (_DIRECT if has_loopback else {})


_ALWAYS = {"GIT_OPTIONAL_LOCKS": "0"}
_DIRECT = dict.fromkeys(("no_proxy", "NO_PROXY"), "localhost,127.0.0.1,::1,0.0.0.0")
# Even with no network at all, so that the receipt can name the host that was wanted.
_NETWORK = {
    **dict.fromkeys(PROXY_VARIABLES, PROXY_URL),
    "RES_OPTIONS": "use-vc ndots:0",
    "LOCALDOMAIN": ".",
    # Or their looking for updates would be reported as refusals.
    "npm_config_update_notifier": "false",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
}
