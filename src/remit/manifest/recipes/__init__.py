"""Commented manifests to start from. Each is a YAML file here, whose first line gives its title and summary."""

from dataclasses import dataclass
from importlib.resources import files

from remit.model.errors import BadInput

NAMES = ("backup", "briefing", "monitor", "repair", "triage", "review", "fix")
"""In the order that they are offered. The first works as it is, with no key."""
CHANGE_MARK = "# CHANGE"
"""Starts the comment on a line that a person has to make their own."""


@dataclass(frozen=True)
class Recipe:
    """A manifest for a common job."""

    name: str
    title: str
    summary: str
    text: str

    @property
    def lines_to_change(self) -> list[int]:
        return [number for number, line in enumerate(self.text.splitlines(), 1) if CHANGE_MARK in line]


def list_recipes() -> list[Recipe]:
    return [get_recipe(name) for name in NAMES]


def get_recipe(name: str) -> Recipe:
    """Return the recipe of this name, in any letter case. Raises BadInput."""
    if (known := name.strip().lower()) not in NAMES:
        raise BadInput(f"There is no recipe named {name!r}. Choose from: {', '.join(NAMES)}.")
    text = files(__name__).joinpath(f"{known}.yaml").read_text(encoding="utf-8")
    title, _, summary = text.partition("\n")[0].removeprefix("# ").partition(". ")
    return Recipe(known, title, summary, text)
