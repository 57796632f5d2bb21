"""Translates between the paths that a run sees and the machine's. They differ only for the run's own /tmp and such."""

import os
from collections.abc import Callable, Collection, Mapping

from remit.sandbox.policy.paths import within, within_any

_MOST_LINKS = 40


class View:
    def __init__(
        self, mounted: Mapping[str, str], real: Collection[str], redirected: Mapping[str, str], kept: Collection[str]
    ) -> None:
        """`kept`: the paths inside redirected folders that stay the machine's."""
        self._kept = kept
        self.mounted = mounted
        """For each folder of the machine's that the run has its own of, where that lies."""
        self.real = real
        """The entries of those folders that stay the machine's."""
        self.redirected = redirected
        """As `mounted`, but the kernel knows nothing of these: the supervisor makes each call on them."""
        self._moved = {**mounted, **redirected}
        self._prefixes = tuple(self._moved)

    def host_path(self, seen: str) -> str:
        """Where a path of the run's really lies."""
        if seen.startswith(self._prefixes) and not within_any(seen, self._kept):
            for root, place in reversed(self._moved.items()):
                if within(seen, root) and (root in self.redirected or not within_any(seen, self.real)):
                    return place + seen[len(root) :]
        return seen

    def mount_point_of(self, entry: str) -> str:
        """Where in the run's own /tmp one of the `real` entries is mounted."""
        folder, name = os.path.split(entry)
        return f"{self.mounted[folder]}/{name}"

    def is_redirected(self, seen: str) -> bool:
        return within_any(seen, self.redirected) and not within_any(seen, self._kept)

    def resolve(
        self, path: str, start: str = "/", *, follow: bool = True, read_link: Callable[[str], str | None] | None = None
    ) -> str | None:
        """The path as the run sees it, with no links. None for a loop of links, or where `read_link` gives ''."""
        read_link = read_link or self.read_link
        here, ahead, followed = "" if path.startswith("/") else start.rstrip("/"), path.split("/")[::-1], 0
        while ahead:
            if (name := ahead.pop()) == "..":
                here = here.rpartition("/")[0]
            elif name and name != ".":
                step = f"{here}/{name}"
                if (text := read_link(step) if follow or any(ahead) else None) is None:
                    here = step
                elif not text or (followed := followed + 1) > _MOST_LINKS:
                    return None
                else:
                    here = "" if text.startswith("/") else here
                    ahead += text.split("/")[::-1]
        return here or "/"

    def read_link(self, seen: str) -> str | None:
        """None if it is no link."""
        try:
            return os.readlink(self.host_path(seen))
        except OSError:
            return None
