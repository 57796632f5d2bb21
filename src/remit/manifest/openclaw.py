"""Restricts the keys of an OpenClaw task, which runs on OpenClaw's gateway, where most limits cannot be enforced."""

import re

from remit.manifest.errors import KeyFault
from remit.manifest.keys import LimitKeys, PermissionKeys, TaskKeys
from remit.model.agents import EXAMPLE_MODEL
from remit.model.engines import OPENCLAW


def restrict_keys(own: TaskKeys, defaults: TaskKeys, keys: TaskKeys) -> TaskKeys:
    """Return the merged `keys` without the defaults that are meant for the manifest's other tasks.

    Raises KeyFault for a key that is meant for this task and could not be enforced on the gateway.
    """
    intended = keys if defaults.engine is OPENCLAW else own
    permissions, intended_permissions = keys.permissions or PermissionKeys(), intended.permissions or PermissionKeys()
    if not permissions.unconfined:
        problem = "OpenClaw's gateway is outside the sandbox, so the task needs `permissions: {unconfined: true}`."
        raise KeyFault(("agent",), problem)
    if intended_permissions.tools is not None:
        raise KeyFault(("permissions", "tools"), "cannot hold OpenClaw, which has its own. Narrow them in its config.")
    if intended.budget:
        problem = (
            "cannot hold OpenClaw, which reports tokens only after a turn, and no cost. Use `timeout` and `daily_cap`."
        )
        raise KeyFault(("budget",), problem)
    if any(limit not in (None, "none") for limit in vars(intended.limits or LimitKeys()).values()):
        raise KeyFault(("limits",), "cannot hold OpenClaw's gateway, which Remit does not start. Take them out.")
    if keys.repository:
        raise KeyFault(
            ("repository",), "cannot be given to OpenClaw, which works in its own workspace. Use another agent."
        )
    if isinstance(intended.model, tuple):
        raise KeyFault(("model",), "OpenClaw is given one model. Set its fallbacks in its own config.")
    if intended.model and not re.fullmatch(r"[!-~][ -~]{0,199}", intended.model):
        raise KeyFault(("model",), f"write it as OpenClaw does, as in {EXAMPLE_MODEL.replace(':', '/')}.")
    overrides: dict[str, object] = {"model": intended.model, "limits": None}
    if not (keys.precheck or keys.verify):
        for location, value in (
            (("env",), not keys.setup and own.env),
            (("permissions", "secrets"), own.permissions and own.permissions.secrets),
            (("permissions", "credentials"), own.permissions and own.permissions.credentials),
        ):
            if value:
                raise KeyFault(
                    location, "would reach only a `precheck` or `verify`, and not OpenClaw. Set them on its gateway."
                )
        overrides |= {
            "env": keys.env if keys.setup else None,
            "permissions": permissions.model_copy(update={"secrets": None, "credentials": None}),
        }
    return keys.model_copy(update=overrides)
