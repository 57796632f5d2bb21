"""Chooses the names of the secrets that one import makes."""

from collections import defaultdict
from collections.abc import Callable, Collection
from itertools import count

from remit.model.errors import BadInput
from remit.model.secrets.secret import check_secret_name, check_secret_value

MAX_SECRETS = 1_000


class SecretNamer:
    """Assigns each imported credential a secret's name.

    An existing secret is reused if it has the same value, and is never replaced.
    """

    def __init__(self, existing: Collection[str], reveal: Callable[[str], str]) -> None:
        self.new: dict[str, str] = {}
        """The values of the secrets that have to be created, by name."""
        self._existing = existing
        self._reveal = reveal
        self._assigned: dict[str, dict[str, str]] = defaultdict(dict)

    def assign(self, preferred: str, value: str) -> str:
        """Return the name of the secret for `value`: `preferred`, or that with a number if it has another value."""
        name_by_value = self._assigned[preferred]
        if value not in name_by_value:
            if len(self.new) >= MAX_SECRETS:
                raise BadInput(f"one import makes at most {MAX_SECRETS:,} secrets. Import again for the rest.")
            check_secret_value(value)
            names = (preferred if number == 1 else f"{preferred}_{number}" for number in count(1))
            chosen = next(name for name in names if self._can_hold(name, value))
            name_by_value[value] = name = check_secret_name(chosen)
            if name not in self._existing:
                self.new[name] = value
        return name_by_value[value]

    def _can_hold(self, name: str, value: str) -> bool:
        return value == (self._reveal(name) if name in self._existing else self.new.get(name, value))
