"""A systemd unit's settings, with its drop-ins applied. It remembers which were read, so that none is lost unsaid."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from remit.importers.job import ImportNote, UnusableJob
from remit.importers.systemd.specifiers import expand_specifiers
from remit.importers.systemd.syntax import Setting, parse_milliseconds, parse_settings, split_quoted, unquote
from remit.model.errors import BadInput
from remit.model.limits import ARGUMENT_BYTES

_MAX_SETTINGS = 1_000
_MAX_LISTED = 40
_OFF = ("", "0", "no", "n", "false", "f", "off")
_SECTIONS = {"timer": "Timer", "service": "Service"}
_UNIT_KEYS = ("Description", "Documentation", "Requisite", "BindsTo", "Condition", "Assert")
_TRIGGERS = ("OnCalendar", "OnActiveSec", "OnBootSec", "OnStartupSec", "OnUnitActiveSec", "OnUnitInactiveSec")


class SystemdUnit:
    """A timer or a service, from the texts of its file and its drop-ins. A faulty value raises UnusableJob."""

    def __init__(self, name: str, path: str, texts: Iterable[str]) -> None:
        self.name, self.path = name, path
        self.is_system = False
        """Whether the unit is the system's and not a user's, which decides what its specifiers mean."""
        self._values: dict[str, list[str]] = {}
        self._misplaced: dict[str, None] = {}
        self._read_keys: set[str] = set()
        with self.reading(""):
            settings = (setting for text in texts for setting in parse_settings(text))
            for count, setting in enumerate(settings, 1):
                if count > _MAX_SETTINGS or len(setting.value) > ARGUMENT_BYTES:
                    raise BadInput(f"has over {_MAX_SETTINGS:,} settings, or one over {ARGUMENT_BYTES:,} characters.")
                self._add(setting)

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._values))

    def place_of(self, key: str) -> str:
        return f"{self.name} {key[:80]}=" if key else self.name

    @contextmanager
    def reading(self, key: str) -> Iterator[None]:
        """Turn BadInput in the block into UnusableJob at the setting `key`."""
        try:
            yield
        except BadInput as error:
            raise UnusableJob(self.place_of(key), error.message) from error

    def ignore(self, *keys: str) -> None:
        """Mark settings as read that need no note."""
        self._read_keys.update(keys)

    def values(self, key: str) -> list[str]:
        """Return the values of a setting that may be repeated, as they are written."""
        self._read_keys.add(key)
        return self._values.get(key, [])

    def raw(self, key: str) -> str:
        """Return a setting's last value as it is written, or an empty string."""
        return values[-1] if (values := self.values(key)) else ""

    def expand(self, key: str, text: str) -> str:
        """Replace the specifiers in some text from the setting `key`."""
        with self.reading(key):
            expanded = expand_specifiers(text, self.name, self.path, is_system=self.is_system)
            if len(expanded) > ARGUMENT_BYTES:
                raise BadInput(f"is over the limit of {ARGUMENT_BYTES:,} characters.")
            return expanded

    def text(self, key: str) -> str:
        return self.expand(key, self.raw(key))

    def words(self, key: str) -> list[str]:
        """Return the words of all of a setting's values, unquoted and with their specifiers replaced."""
        with self.reading(key):
            return [self.expand(key, unquote(word)) for value in self.values(key) for word in split_quoted(value)]

    def is_on(self, key: str) -> bool:
        """Whether a setting is present, and not switched off."""
        return self.raw(key).lower() not in _OFF

    def milliseconds(self, key: str) -> int:
        """Return a time span, or 0 if it is absent."""
        with self.reading(key):
            return parse_milliseconds(self.raw(key) or "0")

    def notes_on_unread(self) -> list[ImportNote]:
        """Return the notes that list the settings that were never read, and the lines that systemd ignores too."""
        unread = [key for key in self._values if key not in self._read_keys and self._values[key][-1] not in _OFF[2:]]
        notes = []
        for keys, one, many in (
            ([f"{key[:80]}=" for key in unread], "is not carried over.", "are not carried over."),
            (list(self._misplaced), "is ignored, as systemd ignores it.", "are ignored, as systemd ignores them."),
        ):
            if keys:
                more = f" and {len(keys) - _MAX_LISTED} more" if len(keys) > _MAX_LISTED else ""
                listed = ", ".join(keys[:_MAX_LISTED]) + more
                notes.append(ImportNote.of(self.name, f"{listed} {one if len(keys) == 1 else many}"))
        return notes

    def _add(self, setting: Setting) -> None:
        section, key, value = setting
        if section == "Install" or section.startswith("X-") or key.startswith("X-"):
            return
        own_section = _SECTIONS[self.name.rpartition(".")[2]]
        if not key:
            self._misplaced["a line with no ="] = None
        elif section not in self._sections_for(key, own_section):
            self._misplaced[f"{key[:80]}= in [{section[:40]}]"] = None
        elif value:
            self._values.setdefault(key, []).append(value)
        else:
            # An empty value clears its setting, and with some settings all of their kind.
            kind = next((kind for kind in (_TRIGGERS, ("Condition",), ("Assert",)) if key.startswith(kind)), ())
            self._values = {
                other: values for other, values in self._values.items() if other != key and not other.startswith(kind)
            }

    @staticmethod
    def _sections_for(key: str, own_section: str) -> tuple[str, ...]:
        if key.startswith(_UNIT_KEYS):
            return ("Unit",)
        is_own = key.startswith((*_TRIGGERS, "Exec", "Environment", "User", "WorkingDirectory", "Persistent"))
        return (own_section,) if is_own else (own_section, "Unit")
