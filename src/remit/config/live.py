"""The config for a process that outlasts edits to it."""

import logging
import os

from remit.config.whole import Config
from remit.home import Home
from remit.model.errors import BadInput


class LiveConfig:
    """The config as it is now, for a worker. While the file is at fault, the last that was sound holds."""

    def __init__(self, home: Home, first: Config) -> None:
        self._home = home
        self._config = first
        self._stamp: tuple[int, ...] | None = None

    def __call__(self) -> Config:
        try:
            status = os.stat(self._home.config)
            stamp: tuple[int, ...] = (status.st_ino, status.st_size, status.st_mtime_ns)
        except OSError:
            stamp = ()
        if stamp != self._stamp:
            self._stamp = stamp
            try:
                self._config = Config.load(self._home)
            except BadInput as error:
                logging.getLogger(__name__).warning("%s The config from before still holds.", error.message)
        return self._config
