"""A task for OpenClaw. Its turn runs on the gateway, so the keys that could not be held there are refused."""

import re

from remit.manifest.errors import Fault
from remit.manifest.keys import LimitKeys, PermissionKeys, TaskKeys
from remit.model.agents import EXAMPLE_MODEL
from remit.model.engines import OPENCLAW


def restrict_keys(own: TaskKeys, defaults: TaskKeys, keys: TaskKeys) -> TaskKeys:
    """Return the merged `keys` without the defaults that are meant for the manifest's other tasks.

    Raises Fault for a key that is meant for this task and could not be enforced on the gateway.
    """
    meant = keys if defaults.engine is OPENCLAW else own
    permissions, asked = keys.permissions or PermissionKeys(), meant.permissions or PermissionKeys()
    if not permissions.unconfined:
        why = "OpenClaw's gateway is outside the sandbox, so the task needs `permissions: {unconfined: true}`."
        raise Fault(("agent",), why)
    if asked.tools is not None:
        raise Fault(("permissions", "tools"), "cannot hold OpenClaw, which has its own. Narrow them in its config.")
    if meant.budget:
        why = (
            "cannot hold OpenClaw, which reports tokens only after a turn, and no cost. Use `timeout` and `daily_cap`."
        )
        raise Fault(("budget",), why)
    if any(limit not in (None, "none") for limit in vars(meant.limits or LimitKeys()).values()):
        raise Fault(("limits",), "cannot hold OpenClaw's gateway, which Remit does not start. Take them out.")
    if keys.repository:
        raise Fault(
            ("repository",), "cannot be given to OpenClaw, which works in its own workspace. Use another agent."
        )
    if meant.model and not re.fullmatch(r"[!-~][ -~]{0,199}", meant.model):
        raise Fault(("model",), f"write it as OpenClaw does, as in {EXAMPLE_MODEL.replace(':', '/')}.")
    kept: dict[str, object] = {"model": meant.model, "limits": None}
    if not (keys.precheck or keys.verify):
        for place, given in (
            (("env",), own.env),
            (("permissions", "secrets"), own.permissions and own.permissions.secrets),
        ):
            if given:
                raise Fault(
                    place, "would reach only a `precheck` or `verify`, and not OpenClaw. Set them on its gateway."
                )
        kept |= {"env": None, "permissions": permissions.model_copy(update={"secrets": None})}
    return keys.model_copy(update=kept)
