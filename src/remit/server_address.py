"""Each server writes where it listens to a file, and holds a lock on that for as long as it lives."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from remit.home import Home
from remit.model.ids import new_id

USUAL_PORT = 7420


@contextmanager
def advertised(home: Home, url: str) -> Iterator[None]:
    home.servers.mkdir(mode=0o700, exist_ok=True)
    path, draft = home.servers / (name := new_id()), home.servers / f".{name}"
    with draft.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        print(url, file=file, flush=True)
        draft.rename(path)
        for each in home.servers.glob("[!.]*"):
            if _url_in(str(each)) is None:
                each.unlink(missing_ok=True)
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def listening_at(home: Home) -> str | None:
    return next(filter(None, (_url_in(str(each)) for each in sorted(home.servers.glob("[!.]*")))), None)


def _url_in(path: str) -> str | None:
    """None if its server has gone."""
    with suppress(FileNotFoundError), open(path) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return file.read().strip()
    return None
