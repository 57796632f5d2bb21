"""Stores the next steps of a message beside its text: those of the field NAME go in NAME_steps."""

from collections.abc import Mapping
from typing import Any

from remit.model.advice import steps_to_json, with_stored_steps


def add_steps(fields: Mapping[str, Any], *names: str) -> dict[str, Any]:
    """Return the fields to store, with the steps of each named text."""
    return {**fields, **{f"{name}_steps": steps_to_json(fields[name]) for name in names}}


def restore_steps(stored: Mapping[str, Any], *names: str) -> dict[str, Any]:
    """Return stored fields with each named text's steps put back into it."""
    fields = dict(stored)
    for name in names:
        if steps := fields.pop(f"{name}_steps", None):
            fields[name] = with_stored_steps(fields[name], steps)
    return fields
