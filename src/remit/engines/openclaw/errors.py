"""The ways in which the OpenClaw gateway fails, each with its reason and its fix."""

from remit.engines.quoting import quote_in_sentence
from remit.model.advice import THIS_TASK, Command, linked_step, next_step
from remit.model.outcome import Reason
from remit.model.request import Endpoint
from remit.model.secrets.masking import Mask

_CHECK_URL = "check `url` under [openclaw] in config.toml"
_MODEL_ERROR_CODES = ("authentication_error", "permission_error", "insufficient_quota", "invalid_request_error")
_OUTAGES = ("upstream provider timeout", "upstream provider error", "upstream provider overloaded")
"""OpenClaw's messages for a provider that is down. The first also stands for one that cannot be reached."""
_NOT_PASSED_ON = (429, 502, 503, 521, 522, 523, 530)  # the last four are Cloudflare's
_GIVEN_UP_ON = (504, 524)


class OpenClawError(Exception):
    """A failure of the OpenClaw gateway, with advice in `fix`. `in_a_turn` says that the agent may have acted."""

    def __init__(
        self, reason: Reason, gateway: Endpoint, what: str, fix: str, message: str = "", *, in_a_turn: bool = False
    ) -> None:
        """`message` is the gateway's own words, in which the task's other secrets are masked already."""
        self.reason = reason
        self.detail = quote_in_sentence(
            f"The OpenClaw gateway at {gateway.url} {what}", Mask(gateway.secrets_to_mask)(message)
        )
        self.fix = fix
        self.in_a_turn = in_a_turn
        super().__init__(self.detail)


def unapproved_error(gateway: Endpoint) -> OpenClawError:
    what = f"with the secret {gateway.key_variable} is not the one that was approved, so nothing was sent"
    fix = next_step(
        "If [openclaw] in config.toml is as it should be", Command("approve", THIS_TASK), Command("resume", THIS_TASK)
    )
    return OpenClawError(Reason.TOOL_UNAVAILABLE, gateway, what, fix)


def unusable_token_error(gateway: Endpoint) -> OpenClawError:
    what = f"cannot be sent your secret {gateway.key_variable}, which is not one line of ASCII"
    return OpenClawError(Reason.MODEL, gateway, what, _new_token_fix(gateway))


def unreachable_error(gateway: Endpoint, message: str) -> OpenClawError:
    fix = f"See that it is up (openclaw gateway status), and {_CHECK_URL}."
    return OpenClawError(Reason.UNAVAILABLE, gateway, "could not be reached", fix, message)


def http_status_error(gateway: Endpoint, status: int, message: str) -> OpenClawError:
    """Explain an answer that is not a turn's stream. No turn began, unless a proxy gave up waiting for it."""
    if status in (401, 403):
        return OpenClawError(
            Reason.MODEL, gateway, f"refused the token (HTTP {status})", _new_token_fix(gateway), message
        )
    if status in (404, 405):
        fix = "Switch it on, and restart the gateway: openclaw config set gateway.http.endpoints.responses.enabled true"
        return OpenClawError(Reason.MODEL, gateway, f"has its /v1/responses endpoint switched off (HTTP {status})", fix)
    if status == 400:
        return OpenClawError(Reason.MODEL, gateway, "rejected the request", "Check the task's `model`.", message)
    if status in (*_NOT_PASSED_ON, *_GIVEN_UP_ON):
        what = f"takes no turns now (HTTP {status})"
        return OpenClawError(
            Reason.UNAVAILABLE, gateway, what, "Try again later.", message, in_a_turn=status in _GIVEN_UP_ON
        )
    return OpenClawError(
        Reason.MODEL, gateway, f"does not answer as OpenClaw does (HTTP {status})", f"Please {_CHECK_URL}."
    )


def turn_failed_error(gateway: Endpoint, code: str, message: str) -> OpenClawError:
    """Explain an error that ended a turn. The gateway does not say how much of the turn was done."""
    if code == "rate_limit_error" or message in _OUTAGES:
        fix = "This usually passes. Look in OpenClaw at what it had done, before you run it again."
        return OpenClawError(Reason.UNAVAILABLE, gateway, "found its model unavailable", fix, message, in_a_turn=True)
    if code in _MODEL_ERROR_CODES:
        fix = "Check the task's `model`, and OpenClaw's keys: openclaw models status"
        return OpenClawError(Reason.MODEL, gateway, "could not use its model", fix, message)
    return OpenClawError(
        Reason.AGENT_FAILED, gateway, "says that the turn failed", "To see why: openclaw logs", message
    )


def lost_error(gateway: Endpoint, message: str) -> OpenClawError:
    """Explain a connection that ended during a turn."""
    fix = "Look in OpenClaw at what it had done, before you run it again."
    return OpenClawError(
        Reason.WORKER_LOST, gateway, "was lost during the turn, so its result is unknown", fix, message
    )


def _new_token_fix(gateway: Endpoint) -> str:
    return linked_step("Store its `gateway.auth.token`", Command("secret set", gateway.key_variable or ""))
