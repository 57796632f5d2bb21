"""The repository that a task works in, and how its owner reaches GitHub."""

import re
from dataclasses import field
from typing import Any, Self
from urllib.parse import urlsplit

from remit.model.access.hosts import canonical_host, format_host_port
from remit.model.errors import BadInput
from remit.model.fast_dataclass import frozen
from remit.model.stored_form import encode_fields

GITHUB_PREFIX = "github:"
TOKEN_SECRET = "GITHUB_TOKEN"
"""The name of the secret that holds an owner's own GitHub token."""
RUN_BRANCH_PREFIX = "remit/"

_PORTS = {"https": 443, "http": 80, "ssh": 22, "git": 9418}
_ON_GITHUB = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}/(?!\.\.?$)[A-Za-z0-9_.-]{1,100}")
_URL = re.compile(
    r"(?P<scheme>[A-Za-z]+)://(?:(?P<user>[^/]*)@)?(?P<host>[^/:]+|\[[^/]+\])(?P<port>:\d+)?(?P<path>/.+)"
)
_LIKE_SCP = re.compile(r"(?:(?P<user>[^/]*)@)?(?P<host>[^/:]+):(?P<path>(?!//).+)")
_NOT_IN_A_BRANCH = re.compile(r"[\s~^:?*\[\\]|\.\.|@\{|//|^[-/]|(^|/)\.|\.lock(/|$)|[/.]$|^(@|HEAD)$")
_FORMS = "Write a folder, an https:// or ssh:// URL, git@host:path or github:owner/name."


@frozen
class Repository:
    """The git repository of which each of a task's runs gets a fresh clone."""

    source: str
    """A real path, a URL, or `github:owner/name`."""
    branch: str | None = None
    """The branch to work on. With None, it is the one that the repository's HEAD names when a run starts."""
    event_branch: bool = False
    """Whether a run that a GitHub event starts works on that event's branch."""
    from_parent: bool = False
    """Whether a run that follows its parent's starts from the commits of that run."""
    when_open: str = "update"
    """What a run does while the task's pull request is open: `update` it, `skip`, or open a `new` one."""
    submodules: bool = True
    lfs: bool = True

    @property
    def is_local(self) -> bool:
        return self.source.startswith("/")

    @property
    def on_github(self) -> str | None:
        """The repository's `owner/name` if it is on GitHub, and otherwise None."""
        return self.source.removeprefix(GITHUB_PREFIX) if self.source.startswith(GITHUB_PREFIX) else None

    @property
    def is_on_the_web(self) -> bool:
        return self.source.startswith(("https://", "http://"))

    @property
    def address(self) -> tuple[str, int]:
        """The host and port of a repository that has an http or https URL."""
        url = urlsplit(self.source)
        return url.hostname or "", url.port or _PORTS[url.scheme]

    def has_source_of(self, other: "Repository") -> bool:
        return self.source.lower() == other.source.lower() if self.on_github else self.source == other.source

    @property
    def in_words(self) -> str:
        usual = self.branch or ("the branch that is checked out there" if self.is_local else "its default branch")
        branch = f"the event's branch, or else {usual}" if self.event_branch else usual
        start = f"its parent's commits, or else {branch}" if self.from_parent else branch
        lacks = " or ".join(["submodules"] * (not self.submodules) + ["Git LFS files"] * (not self.lfs))
        return f"a fresh clone of {self.source}, at {start}" + (f", without {lacks}" if lacks else "")

    def to_json(self) -> str | dict[str, Any]:
        keys = encode_fields(self)
        return keys if len(keys) > 1 else self.source

    @classmethod
    def from_json(cls, data: str | dict[str, Any]) -> Self:
        return cls(data) if isinstance(data, str) else cls(**data)


@frozen
class GitHubAccess:
    """The addresses and credentials with which one owner reaches GitHub. They stay outside the sandbox."""

    url: str
    api: str
    token: str | None = field(default=None, repr=False)
    login: str | None = None
    """The owner's GitHub login, as an admin has set it."""
    app: str | None = None
    app_key: str | None = field(default=None, repr=False)


def is_path(written: str) -> bool:
    """Whether a repository is written as a local path. As in git, a colon before any slash makes it an address."""
    return ":" not in written.partition("/")[0]


def parse_address(written: str) -> str:
    """Check a remote repository's address, and return it in one spelling. Raises BadInput.

    Only what git can read as nothing but a place to fetch from is accepted. No message repeats the address, as it may
    hold a password.
    """
    if written.lower().startswith(GITHUB_PREFIX):
        if not _ON_GITHUB.fullmatch(name := written[len(GITHUB_PREFIX) :].strip().rstrip("/").removesuffix(".git")):
            raise BadInput("write a repository on GitHub as github:owner/name.")
        return GITHUB_PREFIX + name
    if "::" in written.partition("/")[0]:
        raise BadInput(f"git's remote helpers, such as ext::, run programs, and are not taken. {_FORMS}")
    parts = _URL.fullmatch(written) or _LIKE_SCP.fullmatch(written)
    scheme = parts.groupdict().get("scheme", "ssh").lower() if parts else ""
    if not parts or scheme not in _PORTS:
        raise BadInput(f"this is not a repository. {_FORMS}")
    user, path, port = parts["user"], parts["path"], parts.groupdict().get("port") or ""
    if "?" in path or (user is not None and (scheme != "ssh" or ":" in user)):
        raise BadInput(
            "keep names, passwords and tokens out of the URL, as a task is stored and shown as plain text. "
            "Use github:owner/name, ssh, or one of git's credential helpers."
        )
    host = canonical_host(parts["host"].strip("[]"))
    is_plain = re.fullmatch(r"[\w/~][\w/~.%+@=,-]*", path, re.ASCII) and re.fullmatch(r"(\w[\w.-]*)?", user or "")
    if not host or not is_plain or not 0 < int(port[1:7] or 1) < 65536:
        raise BadInput(f"this is not a repository. {_FORMS}")
    place = f"{f'{user}@' if user else ''}{format_host_port(host, None)}"
    return f"{scheme}://{place}{port}{path}" if parts.re is _URL else f"{place}:{path}"


def is_branch(name: str) -> bool:
    """Whether git accepts this as a branch's name."""
    return 0 < len(name) <= 255 and name.isprintable() and not _NOT_IN_A_BRANCH.search(name)


def parse_branch(written: str) -> str:
    if not is_branch(name := written.removeprefix("refs/heads/")):
        raise BadInput(f"{written[:80]!r} cannot be a branch's name. Write it like main or release/2.")
    return name


def get_branch_prefix(task: str) -> str:
    """Return the prefix of the branches of a task's runs.

    Dots in the task's name are replaced where git allows none.
    """
    return RUN_BRANCH_PREFIX + re.sub(r"^\.|\.(?=\.|lock$|$)", "_", task) + "/"
