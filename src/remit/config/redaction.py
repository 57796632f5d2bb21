"""Takes the credentials out of config.toml, and out of the parts of it that a grant pins.

A doubtful value counts as a credential: it is only missed by someone who restores without the recovery key.
"""

import json
import re
import tomllib
from typing import Any, NamedTuple

from remit.channels.addresses import PLACEHOLDER
from remit.model.advice import ask_to_set_secrets
from remit.model.secrets.credentials import find_credential

REMOVED = "REMOVED"

_NAME = r"key|token|secret|passw|pass\b|pwd|auth|credential|cookie|\bpat\b|dsn"
_URL = re.compile(r"(?P<scheme>[A-Za-z][\w+]{0,31}://)(?P<login>[^\s/?#]*@)?(?P<rest>[^\s?#]*)(?P<query>[?#]\S*)?")
_RANDOM_WORD = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{16,}|[0-9a-f-]{36}")
_ASSIGNED = re.compile(rf"""(?i)(?:{_NAME})[\w-]{{0,32}}["']?\s*[=:]\s*["']?[^\s"'{{$]|\bbearer +[^\s{{$]""")
_FLAG = re.compile(rf"(?i)--?[\w-]*(?:{_NAME})[\w-]*")
_AGENT_PLACEHOLDER = re.compile(r"\{\{\s*\w+\s*\}\}")

Place = tuple[str, ...]


class Redacted(NamedTuple):
    content: bytes | None
    """None if it cannot be parsed, so that no part of it is known to be harmless."""
    settings: list[str]
    """Those that were taken out, each with what to do about it."""


def redact_config(content: bytes) -> Redacted:
    """A config with no credential is left byte for byte. Any other also loses its comments."""
    import tomlkit

    try:
        tables = tomllib.loads(text := content.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return Redacted(None, ["all of it, as it was not valid TOML"])
    places: list[Place] = []
    clean = _redacted(tables, (), places)
    settings = [".".join(place) for place in dict.fromkeys(places)]
    settings += _redact_addresses(tables, clean, settings)
    comments = (line.partition("#")[2] for line in text.splitlines())
    if not settings and not any("://" in each or _holds_credential(each) for each in comments):
        return Redacted(content, [])
    return Redacted(tomlkit.dumps(clean).encode(), settings or ["its comments"])


def redact_authority(text: str) -> str:
    """For a grant's authority as it is stored, which pins an agent's settings and each MCP server's command."""
    authority = json.loads(text)
    places: list[Place] = []
    if authority.get("agent"):
        authority["agent"] = _redacted(authority["agent"], ("agent",), places)
    for tool in authority.get("server_tools", ()):
        if any(map(_FLAG.fullmatch, tool["origin"].split())) or _holds_credential(tool["origin"]):
            tool["origin"] = REMOVED
            places.append(("origin",))
    if (provider := authority.get("provider")) and _holds_credential(provider["address"]):
        provider["address"] = REMOVED
        places.append(("provider",))
    return json.dumps(authority) if places else text


def _redact_addresses(tables: dict[str, Any], clean: dict[str, Any], settings: list[str]) -> list[str]:
    """Whoever knows a channel's or a heartbeat's address can use it, however plain it looks."""
    found = []
    if isinstance(scheduler := clean.get("scheduler"), dict) and scheduler.pop("heartbeat", None):
        found += [] if "scheduler.heartbeat" in settings else ["scheduler.heartbeat"]
    channels = tables.get("channels")
    for name, channel in channels.items() if isinstance(channels, dict) else ():
        for key in ("webhook", "url"):
            if isinstance(channel, dict) and isinstance(address := channel.get(key), str):
                if (setting := f"channels.{name}.{key}") in settings:
                    settings.remove(setting)
                elif PLACEHOLDER.search(address):
                    continue
                secret = f"CHANNEL_{re.sub('[^A-Z0-9]', '_', name.upper())[:40]}_{len(found) + 1}"
                clean["channels"][name][key] = f"${{{secret}}}"
                found.append(f"{setting} " + ask_to_set_secrets(secret))
    return found


def _redacted(value: Any, place: Place, places: list[Place], before: object = None) -> Any:
    """Adds to `places` each one that it changes. `before` is the item before this one in a list."""
    if isinstance(value, dict):
        return {key: _redacted(each, (*place, key), places) for key, each in value.items()}
    if isinstance(value, list):
        return [_redacted(each, place, places, last) for last, each in zip([None, *value], value, strict=False)]
    if not isinstance(value, str) or not _is_credential(value, place, before):
        return value
    places.append(place)
    # An address stays an address, so that the config stays valid.
    url = _URL.fullmatch(value) if place[-1] in ("url", "api") else None
    return f"{url['scheme']}{REMOVED.lower()}.invalid" if url else REMOVED


def _is_credential(value: str, place: Place, before: object) -> bool:
    literal = _AGENT_PLACEHOLDER.sub("", value)
    if _holds_credential(value):
        return True
    if isinstance(before, str) and _FLAG.fullmatch(before) and not value.startswith(("-", "/")):
        return bool(literal)
    if (
        literal != value
        or not {"env", "session"} & set(place[1:-1])
        or re.fullmatch(r"[/~].*|\d{0,5}|true|false", value)
    ):
        return False
    return len(value) >= 16 or bool(re.search(_NAME, place[-1].lower().replace("_", " ")))


def _holds_credential(text: str) -> bool:
    literal = PLACEHOLDER.sub("", _AGENT_PLACEHOLDER.sub("", text))
    for url in _URL.finditer(literal):
        if re.search(":[^@]", url["login"] or "") or re.search("=[^&]", url["query"] or ""):
            return True
    return bool(find_credential(text) or _ASSIGNED.search(text) or _RANDOM_WORD.search(literal))
