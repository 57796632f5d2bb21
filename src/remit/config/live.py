"""Keeps a usable config in a long-running process while someone edits `config.toml`.

`LiveConfig` is for background work, which must never stop for a bad edit. It caches the config, waits out a save that
seems half done, and never raises.

`FallbackConfig` is for a person's request, which must see an edit at once. It reads the file on each call, and uses its
fallback only while the file is invalid. A server gives that fallback to the processes that it starts through
`export_fallback_config`, since the file may be invalid already when they start.
"""

import logging
import os
import threading
import time
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from remit.config.file import validate_config
from remit.config.root import Config
from remit.home import Home
from remit.model.errors import BadInput

log = logging.getLogger(__name__)

SETTLE_SECONDS = 2.0
"""How long a file that has lost settings must stay unchanged before it counts as completely saved."""
_FALLBACK_VARIABLE = "REMIT_SERVER_CONFIG"
_MAX_VARIABLE_BYTES = 120_000
_LAST_VALID_TEXT: dict[Home, str] = {}
"""The text of the last valid config file that this process has seen, for each home."""


class _FileVersion(NamedTuple):
    """The parts of a file's status that change when it is edited. All are 0 for a missing file."""

    inode: int = 0
    size: int = 0
    modified_ns: int = 0
    changed_ns: int = 0


class LiveConfig:
    """Gives the current config when it is called, and reloads it if the file has changed.

    While the file is invalid, empty or half saved, the previous config holds.
    """

    def __init__(self, home: Home, initial: Config) -> None:
        self._home = home
        self._config = initial
        self._lock = threading.Lock()
        self._handled_version: _FileVersion | None = None
        self._first_seen: tuple[_FileVersion | None, float] = None, 0.0
        """The file's latest version, and the monotonic time at which it was first noticed."""
        self._last_warning: str | None = None
        self._setting_paths: set[tuple[str, ...]] = set()
        """The settings that the file had. `initial` may have more, from the command line."""
        self()

    def __call__(self) -> Config:
        with self._lock:
            if (version := _read_file_version(self._home)) != self._handled_version:
                self._handled_version = version if self._reload(version) else None
            return self._config

    def _reload(self, version: _FileVersion) -> bool:
        """Adopt the file's config if it is valid and completely saved. Return False if it must be read again."""
        if version != self._first_seen[0]:
            self._first_seen = version, time.monotonic()
        try:
            config = Config.load(self._home)
        except BadInput as error:
            self._warn(error.message)
            return not isinstance(error.__cause__, OSError)  # an OSError may pass, like a lack of descriptors
        if _read_file_version(self._home) != version:
            return False
        settings = config.model_dump(exclude_unset=True, warnings=False) if config.model_fields_set else {}
        setting_paths = set(_list_setting_paths(settings))
        has_lost_settings = not self._setting_paths <= setting_paths
        # A half-saved number is still a valid number, and what retention deletes cannot be brought back.
        has_new_retention = bool(self._setting_paths) and config.retention != self._config.retention
        if has_lost_settings or has_new_retention:
            unchanged_for = max(
                time.monotonic() - self._first_seen[1], time.time() - version.changed_ns / 1e9 if version.size else 0
            )
            if unchanged_for < SETTLE_SECONDS:
                return False
            if not version.size:  # a save on a full disk leaves an empty file
                self._warn(f"{self._home.config} is empty or gone. To have the defaults, leave a comment in it.")
                return True
        self._config, self._setting_paths, self._last_warning = config, setting_paths, None
        return True

    def _warn(self, message: str) -> None:
        if message != self._last_warning:
            log.warning("%s The config from before still holds.", message)
        self._last_warning = message


class FallbackConfig:
    """Gives the file's config when it is called, or the last valid one while the file is invalid.

    There is a fallback only if the server that started this process passed one on.
    """

    def __init__(self, home: Home) -> None:
        self._home = home
        self._config: Config | None = None
        if (text := os.environ.pop(_FALLBACK_VARIABLE, None)) is not None and (config := _parse_if_valid(text, home)):
            self._config, _LAST_VALID_TEXT[home] = config, text

    def __call__(self) -> Config:
        """Load the config. With no fallback an invalid file raises BadInput, since nobody chose the defaults."""
        if self._config is None:
            return Config.load(self._home)
        with suppress(BadInput):
            self._config = Config.load(self._home)
        return self._config


def export_fallback_config(home: Home) -> dict[str, str]:
    """Return the environment variables that pass the last valid config to a child process's `FallbackConfig`.

    The result is empty if this process has seen no valid config, or if its text cannot fit in a variable.
    """
    with suppress(OSError, ValueError):
        text = home.config.read_text("utf-8-sig") if os.path.lexists(home.config) else ""
        is_new = home not in _LAST_VALID_TEXT or (text and text != _LAST_VALID_TEXT[home])
        if is_new and _parse_if_valid(text, home):
            _LAST_VALID_TEXT[home] = text
    fallback = _LAST_VALID_TEXT.get(home)
    if fallback is None or len(fallback.encode()) > _MAX_VARIABLE_BYTES or "\0" in fallback:
        return {}
    return {_FALLBACK_VARIABLE: fallback}


def _parse_if_valid(text: str, home: Home) -> Config | None:
    with suppress(BadInput, tomllib.TOMLDecodeError):
        return validate_config(tomllib.loads(text), home.config, Config)
    return None


def _read_file_version(home: Home) -> _FileVersion:
    try:
        status = os.stat(home.config)
    except OSError:
        return _FileVersion()
    return _FileVersion(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _list_setting_paths(table: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    for key, value in table.items():
        yield (key,)
        yield from ((key, *inner) for inner in (_list_setting_paths(value) if isinstance(value, dict) else ()))
