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

_CREDENTIAL_NAME = r"key|token|secret|passw|pass\b|pwd|auth|credential|cookie|\bpat\b|dsn"
_URL = re.compile(r"(?P<scheme>[A-Za-z][\w+]{0,31}://)(?P<login>[^\s/?#]*@)?(?P<rest>[^\s?#]*)(?P<query>[?#]\S*)?")
_RANDOM_WORD = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{16,}|[0-9a-f-]{36}")
_CREDENTIAL_ASSIGNMENT = re.compile(
    rf"""(?i)(?:{_CREDENTIAL_NAME})[\w-]{{0,32}}["']?\s*[=:]\s*["']?[^\s"'{{$]|\bbearer +[^\s{{$]"""
)
_CREDENTIAL_FLAG = re.compile(rf"(?i)--?[\w-]*(?:{_CREDENTIAL_NAME})[\w-]*")
_AGENT_PLACEHOLDER = re.compile(r"\{\{\s*\w+\s*\}\}")

SettingPath = tuple[str, ...]


class Redacted(NamedTuple):
    """A config file without its credentials."""

    content: bytes | None
    """The new file, or None if the old one cannot be parsed, so that no part of it is known to be harmless."""
    settings: list[str]
    """The settings that were taken out, some with advice on how to put them back."""


def redact_config(content: bytes) -> Redacted:
    """Remove the credentials from a config file.

    A file with none is left byte for byte. Any other also loses its comments.
    """
    import tomlkit

    try:
        tables = tomllib.loads(text := content.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return Redacted(None, ["all of it, as it was not valid TOML"])
    changed: list[SettingPath] = []
    clean = _redact_value(tables, (), changed)
    settings = [".".join(path) for path in dict.fromkeys(changed)]
    settings += _redact_addresses(tables, clean, settings)
    comments = (line.partition("#")[2] for line in text.splitlines())
    if not settings and not any("://" in comment or _holds_credential(comment) for comment in comments):
        return Redacted(content, [])
    return Redacted(tomlkit.dumps(clean).encode(), settings or ["its comments"])


def redact_authority(text: str) -> str:
    """Remove the credentials from a grant's stored authority, which pins agents' settings and servers' commands."""
    authority = json.loads(text)
    changed: list[SettingPath] = []
    if authority.get("agent"):
        authority["agent"] = _redact_value(authority["agent"], ("agent",), changed)
    for tool in authority.get("server_tools", ()):
        if any(map(_CREDENTIAL_FLAG.fullmatch, tool["origin"].split())) or _holds_credential(tool["origin"]):
            tool["origin"] = REMOVED
            changed.append(("origin",))
    for provider in (authority.get("provider"), *authority.get("fallback_providers", ())):
        if provider and _holds_credential(provider["address"]):
            provider["address"] = REMOVED
            changed.append(("provider",))
    return json.dumps(authority) if changed else text


def _redact_addresses(tables: dict[str, Any], clean: dict[str, Any], settings: list[str]) -> list[str]:
    """Take the channels' and the heartbeat's addresses out of `clean`, and return the names of those settings.

    Whoever knows such an address can use it, however plain it looks. A channel's becomes a reference to a secret, and
    its entry moves from `settings` to the result, with advice.
    """
    redacted = []
    if isinstance(scheduler := clean.get("scheduler"), dict) and scheduler.pop("heartbeat", None):
        redacted += [] if "scheduler.heartbeat" in settings else ["scheduler.heartbeat"]
    channels = tables.get("channels")
    for name, channel in channels.items() if isinstance(channels, dict) else ():
        for key in ("webhook", "url"):
            if isinstance(channel, dict) and isinstance(address := channel.get(key), str):
                if (setting := f"channels.{name}.{key}") in settings:
                    settings.remove(setting)
                elif PLACEHOLDER.search(address):
                    continue
                secret = f"CHANNEL_{re.sub('[^A-Z0-9]', '_', name.upper())[:40]}_{len(redacted) + 1}"
                clean["channels"][name][key] = f"${{{secret}}}"
                redacted.append(f"{setting} " + ask_to_set_secrets(secret))
    return redacted


def _redact_value(value: Any, path: SettingPath, changed: list[SettingPath], previous_item: object = None) -> Any:
    """Return a copy of a value with its credentials replaced, and add the path of each to `changed`.

    In a list, `previous_item` may be a flag such as `--token`, which marks this value as a credential.
    """
    if isinstance(value, dict):
        return {key: _redact_value(item, (*path, key), changed) for key, item in value.items()}
    if isinstance(value, list):
        return [
            _redact_value(item, path, changed, previous) for previous, item in zip([None, *value], value, strict=False)
        ]
    if not isinstance(value, str) or not _is_credential(value, path, previous_item):
        return value
    changed.append(path)
    # An address stays an address, so that the config stays valid.
    url = _URL.fullmatch(value) if path[-1] in ("url", "api") else None
    return f"{url['scheme']}{REMOVED.lower()}.invalid" if url else REMOVED


def _is_credential(value: str, path: SettingPath, previous_item: object) -> bool:
    """Whether a setting's value seems to be a credential, by its text, its name or the flag before it."""
    literal = _AGENT_PLACEHOLDER.sub("", value)
    if _holds_credential(value):
        return True
    if (
        isinstance(previous_item, str)
        and _CREDENTIAL_FLAG.fullmatch(previous_item)
        and not value.startswith(("-", "/"))
    ):
        return bool(literal)
    if (
        literal != value
        or not {"env", "isolated_env", "session"} & set(path[1:-1])
        or re.fullmatch(r"[/~].*|\d{0,5}|true|false", value)
    ):
        return False
    return len(value) >= 16 or bool(re.search(_CREDENTIAL_NAME, path[-1].lower().replace("_", " ")))


def _holds_credential(text: str) -> bool:
    literal = PLACEHOLDER.sub("", _AGENT_PLACEHOLDER.sub("", text))
    for url in _URL.finditer(literal):
        if re.search(":[^@]", url["login"] or "") or re.search("=[^&]", url["query"] or ""):
            return True
    return bool(find_credential(text) or _CREDENTIAL_ASSIGNMENT.search(text) or _RANDOM_WORD.search(literal))
