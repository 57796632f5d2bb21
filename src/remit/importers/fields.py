"""Reads the fields of an imported JSON object by type, and reports those that were never read."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from remit.importers.job import ImportNote, UnusableJob
from remit.model.text.storable import is_storable

_BOOLEANS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}
_NUMBER_LIMIT = 10**15
_MAX_UNREAD_NOTES = 100


class JsonFields:
    """A JSON object that remembers which of its fields were read, so that none is dropped in silence.

    Names match in any letter case, and a field that is null is absent. A field of the wrong type raises UnusableJob.
    `place` is the object's path in the file, such as `jobs[2].payload`.
    """

    def __init__(self, value: Any, place: str) -> None:
        if not isinstance(value, dict):
            raise UnusableJob(place, "must be an object, in braces.")
        self.place = place
        self._fields: dict[str, tuple[str, Any]] = {}
        """Each field's name as written and its value, by its name in lower case."""
        for key, item in value.items():
            if item is not None and self._fields.setdefault(key.strip().lower(), (key, item))[0] != key:
                raise UnusableJob(self.place_of(key), "is given twice, in different spellings.")
        self._read_keys: set[str] = set()
        self._sections: dict[str, JsonFields] = {}

    def __bool__(self) -> bool:
        return bool(self._fields)

    def __contains__(self, key: str) -> bool:
        return key.lower() in self._fields

    def __iter__(self) -> Iterator[str]:
        return (key for key, _ in self._fields.values())

    def place_of(self, key: str) -> str:
        """Return a field's path in the file, for a note or an error."""
        return f"{self.place}.{key[:200]}".lstrip(".")

    def raw(self, key: str) -> Any:
        """Return a field's value unchecked, or None if it is absent, and mark it as read."""
        self._read_keys.add(folded := key.strip().lower())
        return self._fields.get(folded, (key, None))[1]

    def ignore(self, *keys: str) -> None:
        """Mark fields as read that need no note, such as those that only record what happened."""
        self._read_keys.update(key.lower() for key in keys)

    def ignore_defaults(self, defaults: Mapping[str, tuple[Any, ...]]) -> None:
        """Mark as read each of these fields whose value is one of its defaults."""
        for key in filter(self.__contains__, defaults):
            value = self._fields[key.lower()][1]
            if value in defaults[key] or str(value).strip().lower() in map(str, defaults[key]):
                self.ignore(key)

    def text(self, key: str) -> str:
        """Return a text field as it is written, or an empty string if it is absent."""
        return "" if (value := self.raw(key)) is None else self._check_text(key, value)

    def stripped(self, key: str) -> str:
        """Return a text field without the white space around it, or an empty string if it is absent."""
        return self.text(key).strip()

    def required_text(self, key: str) -> str:
        if not (text := self.text(key)).strip():
            raise UnusableJob(self.place_of(key), "is missing.")
        return text

    def choice(self, key: str, *choices: str, default: str | None = None) -> str:
        """Return the one of `choices` that the field names, in any letter case. Without a `default` it is required."""
        given = self.stripped(key).lower()
        if not given and default is not None:
            return default
        if (word := next((choice for choice in choices if choice.lower() == given), None)) is None:
            raise UnusableJob(self.place_of(key), f"must be one of: {', '.join(choices)}.")
        return word

    def boolean(self, key: str, default: bool = False) -> bool:
        if (value := self.raw(key)) is None:
            return default
        if (flag := _BOOLEANS.get(str(value).strip().lower().removesuffix(".0"))) is None:
            raise UnusableJob(self.place_of(key), "must be true or false.")
        return flag

    def number(self, key: str, default: int = 0) -> int:
        """Return a field that must be a whole number, 0 or more."""
        if (value := self.raw(key)) is None:
            return default
        with suppress(ValueError, TypeError, OverflowError):
            if not isinstance(value, bool) and 0 <= (number := float(value)) < _NUMBER_LIMIT and number.is_integer():
                return int(number)
        raise UnusableJob(self.place_of(key), "must be a whole number, 0 or more.")

    def items(self, key: str) -> list[Any]:
        if not isinstance(value := self.raw(key), list | None):
            raise UnusableJob(self.place_of(key), "must be a list, in brackets.")
        return value or []

    def texts(self, key: str) -> list[str]:
        return [self._check_text(key, item) for item in self.items(key)]

    def variables(self, key: str) -> dict[str, str]:
        """Return a field that must be an object of texts, such as environment variables."""
        if not isinstance(value := self.raw(key), dict | None):
            raise UnusableJob(self.place_of(key), "must be an object, in braces.")
        return {name: self._check_text(f"{key}.{name}", item) for name, item in (value or {}).items()}

    def section(self, key: str, defaults: Any = None) -> "JsonFields":
        """Return a nested object, empty if it is absent.

        Each field that it lacks is taken from the object `defaults`.
        """
        if key not in self._sections:
            value = {} if (given := self.raw(key)) is None else given
            if defaults is not None and isinstance(value, dict):
                inherited = dict(JsonFields(defaults, self.place_of(key))._fields.values())
                value = inherited | {name: item for name, item in value.items() if item is not None}
            self._sections[key] = JsonFields(value, self.place_of(key))
        return self._sections[key]

    def notes_on_unread(self) -> list[ImportNote]:
        """Return a note for each field that has a value and was never read, here and in the nested objects."""
        keys = [
            key
            for folded, (key, item) in self._fields.items()
            if folded not in self._read_keys and item not in ("", {})
        ]
        notes = [ImportNote.of(self.place_of(key), "is not carried over.") for key in keys[:_MAX_UNREAD_NOTES]]
        if more := len(keys) - len(notes):
            notes.append(ImportNote.of(self.place, f"has {more:,} more fields that are not carried over."))
        return notes + [note for section in self._sections.values() for note in section.notes_on_unread()]

    def _check_text(self, key: str, value: Any) -> str:
        if isinstance(value, bool) or not isinstance(value, str | int):
            raise UnusableJob(self.place_of(key), "must be text.")
        if not is_storable(text := str(value)):
            raise UnusableJob(self.place_of(key), "holds a NUL, or is not UTF-8. Save the file as UTF-8.")
        return text
