"""Names for the credentials of one import. A secret that exists is used if it is the same, and never replaced."""

from collections import defaultdict
from collections.abc import Callable, Collection
from itertools import count

from remit.model.errors import BadInput
from remit.model.secrets.secret import check_secret_name, check_secret_value

MOST_SECRETS = 1_000


class Keyring:
    def __init__(self, held: Collection[str], reveal: Callable[[str], str]) -> None:
        self.new: dict[str, str] = {}
        self._held = held
        self._reveal = reveal
        self._names: dict[str, dict[str, str]] = defaultdict(dict)

    def keep(self, wanted: str, value: str) -> str:
        known = self._names[wanted]
        if value not in known:
            if len(self.new) >= MOST_SECRETS:
                raise BadInput(f"one import makes at most {MOST_SECRETS:,} secrets. Import again for the rest.")
            check_secret_value(value)
            names = (wanted if number == 1 else f"{wanted}_{number}" for number in count(1))
            known[value] = name = check_secret_name(next(each for each in names if self._fits(each, value)))
            if name not in self._held:
                self.new[name] = value
        return known[value]

    def _fits(self, name: str, value: str) -> bool:
        return value == (self._reveal(name) if name in self._held else self.new.get(name, value))
