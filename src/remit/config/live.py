"""The config for a process that outlasts edits to it."""

import logging
import os
import threading
import time
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from remit.config.file import checked
from remit.config.whole import Config
from remit.home import Home
from remit.model.errors import BadInput

log = logging.getLogger(__name__)

SETTLE_SECONDS = 2.0
"""How long a file that has lost settings must stay as it is to be taken as whole."""
_HANDED_DOWN = "REMIT_SERVER_CONFIG"
_VARIABLE_BYTES = 120_000
_SOUND_TEXTS: dict[Home, str] = {}
"""The last that this process has seen."""


class _Stamp(NamedTuple):
    inode: int = 0
    size: int = 0
    modified_ns: int = 0
    changed_ns: int = 0


class LiveConfig:
    """The config as it is now, for a worker. While the file is at fault, empty or half saved, the last one holds."""

    def __init__(self, home: Home, first: Config) -> None:
        self._home = home
        self._config = first
        self._lock = threading.Lock()
        self._judged: _Stamp | None = None
        self._seen: tuple[_Stamp | None, float] = None, 0.0
        self._fault: str | None = None
        self._settings: set[tuple[str, ...]] = set()
        """Those that the file had. `first` may have more, from the command line."""
        self()

    def __call__(self) -> Config:
        with self._lock:
            if (stamp := _stamp_of(self._home)) != self._judged:
                self._judged = stamp if self._judge(stamp) else None
            return self._config

    def _judge(self, stamp: _Stamp) -> bool:
        """Take the file's config if it is sound and whole. False if it must be looked at again."""
        if stamp != self._seen[0]:
            self._seen = stamp, time.monotonic()
        try:
            config = Config.load(self._home)
        except BadInput as error:
            self._warn(error.message)
            return not isinstance(error.__cause__, OSError)  # as for want of descriptors, which passes by itself
        if _stamp_of(self._home) != stamp:
            return False
        settings = set(_keys(config.model_dump(exclude_unset=True, warnings=False)))
        # Retention cannot be undone, and a number that is cut short is still a number.
        if not self._settings <= settings or (self._settings and config.retention != self._config.retention):
            unchanged_for = max(
                time.monotonic() - self._seen[1], time.time() - stamp.changed_ns / 1e9 if stamp.size else 0
            )
            if unchanged_for < SETTLE_SECONDS:
                return False
            if not stamp.size:  # which is what a save leaves on a full disk
                self._warn(f"{self._home.config} is empty or gone. To have the defaults, leave a comment in it.")
                return True
        self._config, self._settings, self._fault = config, settings, None
        return True

    def _warn(self, fault: str) -> None:
        if fault != self._fault:
            log.warning("%s The config from before still holds.", fault)
        self._fault = fault


class LastSoundConfig:
    """The config for a server's requests: the file's or, while that is at fault, the last that was sound."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._config: Config | None = None
        if (text := os.environ.pop(_HANDED_DOWN, None)) is not None and (config := _parsed(text, home)):
            self._config, _SOUND_TEXTS[home] = config, text

    def __call__(self) -> Config:
        """If the server has handed down none, a fault raises BadInput: the defaults are not what anybody chose."""
        if self._config is None:
            return Config.load(self._home)
        with suppress(BadInput):
            self._config = Config.load(self._home)
        return self._config


def handed_down(home: Home) -> dict[str, str]:
    """The variables that give a server's last sound config to a process that it starts, perhaps after a bad edit."""
    with suppress(OSError, ValueError):
        text = home.config.read_text("utf-8-sig") if os.path.lexists(home.config) else ""
        if home not in _SOUND_TEXTS or (text and text != _SOUND_TEXTS[home]):
            _SOUND_TEXTS.update({home: text} if _parsed(text, home) else {})
    sound = _SOUND_TEXTS.get(home)
    return {} if sound is None or len(sound.encode()) > _VARIABLE_BYTES or "\0" in sound else {_HANDED_DOWN: sound}


def _parsed(text: str, home: Home) -> Config | None:
    with suppress(BadInput, tomllib.TOMLDecodeError):
        return checked(tomllib.loads(text), home.config, Config)
    return None


def _stamp_of(home: Home) -> _Stamp:
    try:
        status = os.stat(home.config)
    except OSError:
        return _Stamp()
    return _Stamp(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _keys(table: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    for key, value in table.items():
        yield (key,)
        yield from ((key, *inner) for inner in (_keys(value) if isinstance(value, dict) else ()))
