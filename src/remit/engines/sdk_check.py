"""Checks that the SDK which a model's provider needs is installed. Most come with Remit, and the rest are extras."""

from importlib.util import find_spec

from remit.model.request import Endpoint

_EXTRAS = {"bedrock": "boto3"}
"""The APIs that need the extra of the same name, each with a module that the extra brings."""


def explain_missing_sdk(endpoint: Endpoint) -> str | None:
    """Say which extra to install, as the end of a sentence, or return None if the endpoint's SDK is there."""
    if (extra := endpoint.api) not in _EXTRAS or find_spec(_EXTRAS[extra]):
        return None
    return (
        f"Remit was installed without its `{extra}` extra. "
        f"Install it again with that, as in `pipx install --force '.[{extra}]'`"
    )
