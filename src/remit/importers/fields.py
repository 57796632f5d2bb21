"""A JSON object that remembers which of its fields were read, so that none is dropped in silence."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from remit.importers.job import Note, Unusable
from remit.model.text.storable import is_storable

_FLAGS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}
_LARGEST = 10**15
_UNREAD_LISTED = 100


class Fields:
    """Names are found in any letter case. A field that is null is absent."""

    def __init__(self, value: Any, place: str) -> None:
        if not isinstance(value, dict):
            raise Unusable(place, "must be an object, in braces.")
        self.place = place
        self._given: dict[str, tuple[str, Any]] = {}
        for key, each in value.items():
            if each is not None and self._given.setdefault(key.strip().lower(), (key, each))[0] != key:
                raise Unusable(self.at(key), "is given twice, in different spellings.")
        self._read: set[str] = set()
        self._sections: dict[str, Fields] = {}

    def __bool__(self) -> bool:
        return bool(self._given)

    def __contains__(self, key: str) -> bool:
        return key.lower() in self._given

    def __iter__(self) -> Iterator[str]:
        return (key for key, _ in self._given.values())

    def at(self, key: str) -> str:
        return f"{self.place}.{key[:200]}".lstrip(".")

    def take(self, key: str) -> Any:
        self._read.add(folded := key.strip().lower())
        return self._given.get(folded, (key, None))[1]

    def pass_over(self, *keys: str) -> None:
        """They record what happened, and say nothing of what is to run."""
        self._read.update(key.lower() for key in keys)

    def pass_over_defaults(self, defaults: Mapping[str, tuple[Any, ...]]) -> None:
        for key in filter(self.__contains__, defaults):
            value = self._given[key.lower()][1]
            if value in defaults[key] or str(value).strip().lower() in map(str, defaults[key]):
                self.pass_over(key)

    def text(self, key: str) -> str:
        """As it is written; empty if it is absent."""
        return "" if (value := self.take(key)) is None else self._text(key, value)

    def line(self, key: str) -> str:
        return self.text(key).strip()

    def required(self, key: str) -> str:
        if not (text := self.text(key)).strip():
            raise Unusable(self.at(key), "is missing.")
        return text

    def word(self, key: str, *words: str, default: str | None = None) -> str:
        given = self.line(key).lower()
        if not given and default is not None:
            return default
        if (word := next((each for each in words if each.lower() == given), None)) is None:
            raise Unusable(self.at(key), f"must be one of: {', '.join(words)}.")
        return word

    def flag(self, key: str, default: bool = False) -> bool:
        if (value := self.take(key)) is None:
            return default
        if (flag := _FLAGS.get(str(value).strip().lower().removesuffix(".0"))) is None:
            raise Unusable(self.at(key), "must be true or false.")
        return flag

    def number(self, key: str, default: int = 0) -> int:
        if (value := self.take(key)) is None:
            return default
        with suppress(ValueError, TypeError, OverflowError):
            if not isinstance(value, bool) and 0 <= (number := float(value)) < _LARGEST and number.is_integer():
                return int(number)
        raise Unusable(self.at(key), "must be a whole number, 0 or more.")

    def items(self, key: str) -> list[Any]:
        if not isinstance(value := self.take(key), list | None):
            raise Unusable(self.at(key), "must be a list, in brackets.")
        return value or []

    def texts(self, key: str) -> list[str]:
        return [self._text(key, each) for each in self.items(key)]

    def variables(self, key: str) -> dict[str, str]:
        if not isinstance(value := self.take(key), dict | None):
            raise Unusable(self.at(key), "must be an object, in braces.")
        return {name: self._text(f"{key}.{name}", each) for name, each in (value or {}).items()}

    def section(self, key: str, defaults: Any = None) -> "Fields":
        """Empty if it is absent. Its own fields take the place of the defaults, one by one."""
        if key not in self._sections:
            value = {} if (given := self.take(key)) is None else given
            if defaults is not None and isinstance(value, dict):
                inherited = dict(Fields(defaults, self.at(key))._given.values())
                value = inherited | {name: each for name, each in value.items() if each is not None}
            self._sections[key] = Fields(value, self.at(key))
        return self._sections[key]

    def unread(self) -> list[Note]:
        keys = [key for folded, (key, each) in self._given.items() if folded not in self._read and each not in ("", {})]
        notes = [Note.of(self.at(key), "is not carried over.") for key in keys[:_UNREAD_LISTED]]
        if more := len(keys) - len(notes):
            notes.append(Note.of(self.place, f"has {more:,} more fields that are not carried over."))
        return notes + [note for section in self._sections.values() for note in section.unread()]

    def _text(self, key: str, value: Any) -> str:
        if isinstance(value, bool) or not isinstance(value, str | int):
            raise Unusable(self.at(key), "must be text.")
        if not is_storable(text := str(value)):
            raise Unusable(self.at(key), "holds a NUL, or is not UTF-8. Save the file as UTF-8.")
        return text
