"""The ways in which the gateway fails, each with its reason and its fix."""

from remit.engines.quoting import sentence
from remit.model.outcome import Reason
from remit.model.request import Endpoint
from remit.model.secrets.masking import Mask

_CHECK_URL = "check `url` under [openclaw] in config.toml"
_OF_THE_MODEL = ("authentication_error", "permission_error", "insufficient_quota", "invalid_request_error")
_OUTAGES = ("upstream provider timeout", "upstream provider error", "upstream provider overloaded")
"""Its messages for a provider that is down. The first also stands for one that cannot be reached."""
_NOT_PASSED_ON = (429, 502, 503, 521, 522, 523, 530)  # the last four are Cloudflare's
_GIVEN_UP_ON = (504, 524)


class Trouble(Exception):
    def __init__(
        self, reason: Reason, gateway: Endpoint, what: str, fix: str, said: str = "", *, in_a_turn: bool = False
    ) -> None:
        """`said`: the gateway's own words, in which the task's other secrets are masked already."""
        self.reason = reason
        self.detail = sentence(f"The OpenClaw gateway at {gateway.url} {what}", Mask(gateway.hidden)(said))
        self.fix = fix
        self.in_a_turn = in_a_turn
        super().__init__(self.detail)


def unapproved(gateway: Endpoint) -> Trouble:
    what = f"with the secret {gateway.key_variable} is not the one that was approved, so nothing was sent"
    fix = "If [openclaw] in config.toml is as it should be: remit approve {task} && remit resume {task}"
    return Trouble(Reason.TOOL_UNAVAILABLE, gateway, what, fix)


def unusable_token(gateway: Endpoint) -> Trouble:
    what = f"cannot be sent your secret {gateway.key_variable}, which is not one line of ASCII"
    return Trouble(Reason.MODEL, gateway, what, _new_token(gateway))


def down(gateway: Endpoint, said: str) -> Trouble:
    fix = f"See that it is up (openclaw gateway status), and {_CHECK_URL}."
    return Trouble(Reason.UNAVAILABLE, gateway, "could not be reached", fix, said)


def turned_away(gateway: Endpoint, status: int, said: str) -> Trouble:
    """No turn began, unless a proxy gave up waiting for it."""
    if status in (401, 403):
        return Trouble(Reason.MODEL, gateway, f"refused the token (HTTP {status})", _new_token(gateway), said)
    if status in (404, 405):
        fix = "Switch it on, and restart the gateway: openclaw config set gateway.http.endpoints.responses.enabled true"
        return Trouble(Reason.MODEL, gateway, f"has its /v1/responses endpoint switched off (HTTP {status})", fix)
    if status == 400:
        return Trouble(Reason.MODEL, gateway, "rejected the request", "Check the task's `model`.", said)
    if status in (*_NOT_PASSED_ON, *_GIVEN_UP_ON):
        what = f"takes no turns now (HTTP {status})"
        return Trouble(Reason.UNAVAILABLE, gateway, what, "Try again later.", said, in_a_turn=status in _GIVEN_UP_ON)
    return Trouble(Reason.MODEL, gateway, f"does not answer as OpenClaw does (HTTP {status})", f"Please {_CHECK_URL}.")


def failed(gateway: Endpoint, code: str, said: str) -> Trouble:
    """The gateway does not say how much of the turn was done."""
    if code == "rate_limit_error" or said in _OUTAGES:
        fix = "This usually passes. Look in OpenClaw at what it had done, before you run it again."
        return Trouble(Reason.UNAVAILABLE, gateway, "found its model unavailable", fix, said, in_a_turn=True)
    if code in _OF_THE_MODEL:
        fix = "Check the task's `model`, and OpenClaw's keys: openclaw models status"
        return Trouble(Reason.MODEL, gateway, "could not use its model", fix, said)
    return Trouble(Reason.AGENT_FAILED, gateway, "says that the turn failed", "To see why: openclaw logs", said)


def lost(gateway: Endpoint, said: str) -> Trouble:
    fix = "Look in OpenClaw at what it had done, before you run it again."
    return Trouble(Reason.WORKER_LOST, gateway, "was lost during the turn, so its result is unknown", fix, said)


def _new_token(gateway: Endpoint) -> str:
    return f"Store its `gateway.auth.token`: remit secret set {gateway.key_variable}"
