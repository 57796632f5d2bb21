"""A repository on GitHub, as a source to clone."""

from dataclasses import dataclass

from remit.repository.github.auth import Entry
from remit.repository.mirror import Mirror
from remit.repository.sources import RemoteSource


@dataclass(frozen=True)
class OnGitHub:
    entry: Entry
    largest_file: int | None

    @property
    def url(self) -> str:
        return self.entry.url

    def update(self, mirror: Mirror, *, needs_default: bool) -> str | None:
        self.entry.with_git(
            lambda token: RemoteSource(self.url, self.largest_file, token).update(mirror, needs_default=False)
        )
        return self.entry.default_branch
