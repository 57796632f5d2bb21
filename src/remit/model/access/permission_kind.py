"""What Remit must know about a kind of permission. The table of all the kinds is in `permissions.py`."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto


class ValueType(Enum):
    """The type of a permission's value, which decides how a manifest, the API and the model tools accept it."""

    SWITCH = auto()
    """True or false. Each of the other types is a list of entries."""
    PATHS = auto()
    SOCKETS = auto()
    HOSTS = auto()
    PORTS = auto()
    CREDENTIALS = auto()
    """Entries like `NAME=host`, which a manifest and JSON have as a map."""
    GITHUB = auto()
    """Entries like `comment=1`, which a manifest and JSON have as a map."""
    NAMES = auto()
    """Any other text, which the kind's `parse_entry` checks."""


def _sort_entries(entries: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(entries)))


@dataclass(frozen=True, kw_only=True, eq=False)
class PermissionKind:
    """One row of the table of permissions.

    The columns that bear on safety have no default, so that whoever adds a kind has to decide each. In a wording, `{}`
    stands for an entry.
    """

    key: str
    """Its key under `permissions` in a manifest, which is also its field in `Permissions` and `Rights`."""
    name: str
    """Its name in `--allow-NAME`, in a `Right` and in a refusal."""
    argument_name: str | None = None
    """Its name in a person's bounds in the API and in the model tools, if that is not `key`."""

    # How its entries behave.
    value_type: ValueType
    parse_entry: Callable[[str], str] = str
    """Checks one entry of a kind whose type is NAMES or GITHUB, and returns it as it is stored. Raises BadInput."""
    normalize: Callable[[Iterable[str]], tuple[str, ...]] = _sort_entries
    """Returns the entries in their stored spelling and order, without repeats."""
    covers: Callable[[str, str], bool] = operator.eq
    """Says whether holding the first entry gives all that the second does."""
    implied_by: str | None = None
    """The key of a wider kind, whose entries give this one too."""

    # Where it applies.
    is_sandbox_limit: bool
    """Whether it loosens the sandbox, and so means nothing for an unconfined task."""
    agents_only: str | None = None
    """If only a task with Remit's tools can hold it, the message for trying to allow or deny it for another."""
    setup_key: str | None = None
    """If only the task's `setup` has it, its key there. The work's kind of that key gives the bounds for both."""
    is_stored_when_empty: bool = False
    """Leave this False for a new kind, or the digest of every definition would change."""
    beyond_bounds: str | None
    """The wording for what a member may not grant unless an admin has allowed it. With None, anyone may grant it."""
    risk: str | None
    """Its name in the warning that a stranger's text may steer an agent which holds it. None leaves it out."""

    # How it is shown.
    description: str
    """For the editor schema."""
    api_note: str | None = None
    """For the OpenAPI document."""
    tool_description: str | None = None
    """For the model tool that creates a task. With None, a model cannot request it."""
    review_line: str | None
    """The wording of its line in review. None is only for a kind that review's code describes by itself."""
    label: str
    """The words in front of an entry on the review page, or all the words for a switch."""
    add_label: str | None
    """The label of the review page's control that adds it. With None, the page has no such control."""
    verb: str | None = None
    """Completes "It was not allowed to", in front of a refusal's target, if `name` does not."""
    plural: str = "entries"
    """Completes "X is not among the"."""
    describe_entry: Callable[[str], str] = str
    """Puts an entry in words, for `beyond_bounds` and `review_line`."""

    @property
    def argument(self) -> str:
        return self.argument_name or self.key

    @property
    def is_switch(self) -> bool:
        return self.value_type is ValueType.SWITCH

    @property
    def is_path(self) -> bool:
        """Whether its entries are places in the file system, which are resolved from a folder and through links."""
        return self.value_type in (ValueType.PATHS, ValueType.SOCKETS)
