"""A run's subject: the issue or pull request that its event is about, written as `acme/shop#12`."""


def split_subject(subject: str) -> tuple[str, int]:
    """Return a subject's repository and number."""
    repository, _, number = subject.rpartition("#")
    return repository, int(number)
