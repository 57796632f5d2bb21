"""A repository on GitHub, as a source to clone."""

from dataclasses import dataclass

from remit.repository.github.auth import SignedInRepository
from remit.repository.mirror import Mirror


@dataclass(frozen=True)
class OnGitHub:
    """A repository on GitHub, as a `Source` to update a mirror from."""

    repository: SignedInRepository
    largest_file: int | None

    @property
    def url(self) -> str:
        return self.repository.url

    def update(self, mirror: Mirror, *, needs_default: bool) -> str | None:
        from remit.repository.sources import RemoteSource  # not at the top, as a delivery needs none of the sandbox

        self.repository.run_git_step(
            lambda settings: RemoteSource(self.url, self.largest_file, settings).update(mirror, needs_default=False)
        )
        return self.repository.default_branch
