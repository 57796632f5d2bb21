"""One home and store, in memory if that can be had, and emptied for each seed: opening them costs a fifth of a seed."""

import atexit
import os
import shutil
import sqlite3
import tempfile
from functools import cache
from pathlib import Path

from remit.home import Home
from remit.store import Store
from remit.store.schema import metadata
from tests.support.stores import place_new_store

_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


class SharedHome:
    """The home and the open store that all seeds in a process share."""

    def __init__(self):
        self.home = Home(Path(tempfile.mkdtemp(prefix="remit-simulation-", dir=_MEMORY)))
        atexit.register(shutil.rmtree, self.home.root)
        place_new_store(self.home.database)
        self.store = Store(self.home.database, "owner", clock=lambda: self._clock())
        self.backend = self.store.backend
        self.connection = sqlite3.connect(self.home.database, isolation_level=None)
        """Not Remit's, so it sees only what has been committed."""
        self._fixtures = set(self.home.root.iterdir())
        self._clock = None

    def clear_for(self, clock):
        self._clock = clock
        tables = (f"DELETE FROM {name};" for name in metadata.tables if name != "owners")
        self.connection.executescript(f"BEGIN; {''.join(tables)} COMMIT;")
        for path in self.home.root.iterdir():
            if path not in self._fixtures and not path.name.startswith(self.home.database.name):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        self.home.create()


shared_home = cache(SharedHome)
