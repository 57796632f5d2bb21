"""Records the URL at which a home's server listens, so that other processes can find it.

Each server writes its URL to a file in the home, and holds a lock on that file for as long as it lives.
"""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from remit.home import Home
from remit.model.ids import new_id

DEFAULT_PORT = 7420


@contextmanager
def advertise_url(home: Home, url: str) -> Iterator[None]:
    """Publish a server's URL for the length of the block, and remove the files that dead servers left."""
    home.servers.mkdir(mode=0o700, exist_ok=True)
    path, draft = home.servers / (name := new_id()), home.servers / f".{name}"
    with draft.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        print(url, file=file, flush=True)
        draft.rename(path)
        for server_file in home.servers.glob("[!.]*"):
            if _read_live_url(str(server_file)) is None:
                server_file.unlink(missing_ok=True)
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def find_server_url(home: Home) -> str | None:
    """Return the URL of a live server of this home, or None if there is none."""
    return next(
        filter(None, (_read_live_url(str(server_file)) for server_file in sorted(home.servers.glob("[!.]*")))), None
    )


def _read_live_url(path: str) -> str | None:
    """Return the URL in a server's file, or None if the file is not locked, which means that the server has gone."""
    with suppress(FileNotFoundError), open(path) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return file.read().strip()
    return None
