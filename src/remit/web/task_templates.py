"""Offers the recipes that have one task as templates for the editor's form."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from remit.manifest.recipes import Recipe, list_recipes
from remit.manifest.yaml_parser import parse_document
from remit.web.task_form import keys_to_fields


@dataclass(frozen=True)
class Template:
    """A recipe's task, as the form's fields."""

    recipe: Recipe
    fields: dict[str, str]
    """Only those that the recipe fills."""
    to_change: tuple[str, ...]
    """The fields that hold an example, which a person has to make their own."""


@cache
def load_templates() -> dict[str, Template]:
    """Return the templates by name, in the order that they are offered."""
    templates = {}
    for recipe in list_recipes():
        (name, keys), *others = parse_document(recipe.text.encode(), recipe.name)["tasks"].items()
        if others:
            continue
        fields = {field: text for field, text in keys_to_fields(_to_plain(keys)).items() if text}
        to_change = [field for field in fields if _is_marked(recipe, keys, field)]
        # A command works on the manifest's folder, for which a form has only the workspace.
        to_change += ["workspace"] if "shell" in keys and "repository" not in keys else []
        templates[recipe.name] = Template(recipe, fields | {"name": name}, tuple(to_change))
    return templates


def _is_marked(recipe: Recipe, keys: Any, field: str) -> bool:
    """Whether the recipe marks a field's key as one to change, on its line or in a comment just above."""
    line = 0
    for part in field.split("."):
        if part not in getattr(keys, "lines", ()):
            break
        line, keys = keys.lines[part], keys[part]
    is_marked_above = line - 1 in recipe.lines_to_change and recipe.text.splitlines()[line - 2].lstrip().startswith("#")
    return line in recipe.lines_to_change or is_marked_above


def _to_plain(value: Any) -> Any:
    """Copy parsed YAML without its line numbers."""
    if isinstance(value, dict):
        return {key: _to_plain(item) for key, item in value.items()}
    return list(map(_to_plain, value)) if isinstance(value, list) else value
