"""Checks that a key may be sent to a model's provider."""

from remit.model.request import Endpoint

_CLAUDE_LOGIN = "sk-ant-oat"


def get_sendable_key(endpoint: Endpoint) -> str:
    """Return the endpoint's key, or "" if it has none.

    Raises ValueError, whose text is the end of a sentence, for a key that may not be sent.
    """
    key = (endpoint.key or "").strip()
    if endpoint.api == "vertex" and key.startswith("{"):  # a service account's, which only signs
        return key
    if not (key.isascii() and key.isprintable()):
        raise ValueError(f"the key in {endpoint.key_variable} holds characters that no key has")
    if key.startswith(_CLAUDE_LOGIN):  # Anthropic's terms let no other program keep one or pass it on
        raise ValueError(f"{endpoint.key_variable} holds a Claude subscription's token, and must hold an API key")
    return key
