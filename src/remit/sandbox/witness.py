"""What one attempt's processes try to do: lists what is refused, and keeps what is about to change."""

import os
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple, Protocol

from remit.model.limits import REFUSALS
from remit.model.outcome import Refusal
from remit.model.refusals import is_stamped
from remit.sandbox.incidental import is_cache, is_database, is_gits_habit
from remit.sandbox.origins import Origins
from remit.sandbox.paths import entries, within
from remit.sandbox.reach import Access, Reach

_MOST_STEPS = 10_000
_PARENTS_OPTION = re.compile(r"-[a-zA-Z]*p|--p")


class Act(Enum):
    CREATE = auto()
    MAKE_FOLDER = auto()
    CHANGE = auto()
    """Its content or mode."""
    OPEN_BOTH_WAYS = auto()
    """For reading and writing. It may do only the one."""
    LINK = auto()
    """It gets a second name, which is a way to write to it."""
    TOUCH = auto()
    """Anything else about it."""
    REMOVE = auto()
    MOVE = auto()
    SWAP = auto()
    SHARE_MEMORY = auto()
    """No grant has a say in that."""


class Write(NamedTuple):
    act: Act
    path: str
    to: str = ""
    made_up: bool = False
    """Its name is a random one."""


class Caller(Protocol):
    thread: int

    def command_line(self) -> list[str]: ...

    def sees(self, path: str) -> bool: ...


class Recorder(Protocol):
    def keep(self, path: str, thread: int | None = None) -> None:
        """Remember the path as it is, since this thread is about to change it."""

    def note_gap(self, why: str) -> None: ...


class DeletionRefused(Exception):
    pass


class Witness:
    """With a recorder it serves an agent, whose changes can be undone and who deletes only if the grant says so."""

    def __init__(self, reach: Reach, recorder: Recorder | None = None, made: Iterable[str] = ()) -> None:
        """`made`: the paths that earlier attempts of the run made."""
        self.reach = reach
        self.permissions = reach.confinement.authority.permissions
        self.overflowed = False
        self.wanted_shared_memory = False
        self.databases: set[str] = set()
        """SQLite asks to write to any that it opens, and makes do with reading."""
        self._recorder = recorder
        self._lock = threading.Lock()
        self._refusals: dict[tuple[str, str], Refusal] = {}
        self._on_the_way: set[str] = set()
        self._let_pass: set[tuple[int, str]] = set()
        self._origins = Origins(made)

    @property
    def refusals(self) -> tuple[Refusal, ...]:
        with self._lock:
            return tuple(self._refusals.values())

    def refuse(self, refusal: Refusal) -> None:
        with self._lock:
            if len(self._refusals) < REFUSALS:
                self._refusals.setdefault((refusal.kind, refusal.target), refusal)
            elif (refusal.kind, refusal.target) not in self._refusals:
                self.overflowed = True

    def refuse_write(self, path: str, needs: str, *, made_up: bool = False, is_folder: bool = False) -> None:
        with self._lock:
            for step in [step for step in self._on_the_way if within(path, step)]:
                self._on_the_way.remove(step)
                self._refusals.pop(("write", step), None)
        self.refuse(Refusal("write", path, self.reach.allowance(needs, write=True, is_folder=is_folder), made_up))

    def offers_alone(self, folder: Write, caller: Caller) -> bool:
        """Whether a repair names this new folder, and not the one that would hold it. A home is too wide for that."""
        return os.path.dirname(folder.path) in self.reach.homes or _can_be_ready(folder, caller)

    def lets_pass(self, folder: str, thread: int) -> bool:
        """For a folder that may be only a step towards another, which will then take its place as the refusal."""
        if (thread, folder) in self._let_pass or len(self._let_pass) > _MOST_STEPS:
            return False  # Node would go up and down the same steps for ever.
        self._let_pass.add((thread, folder))
        if not any(within(each.target, folder) for each in self.refusals):
            self.refuse_write(folder, folder)
            self._on_the_way.add(folder)
        return True

    def missed(self) -> None:
        if self._recorder:
            self._recorder.note_gap("A program hid its calls from Remit, so what it changed was not kept.")

    def see(self, write: Write, caller: Caller) -> None:
        """Called just before the kernel judges the write. Raises DeletionRefused to stop it."""
        if write.act is Act.SHARE_MEMORY:
            self.wanted_shared_memory = True
            return
        makes, exists = write.act in (Act.CREATE, Act.MAKE_FOLDER), os.path.lexists(write.path)
        if makes and exists and not caller.sees(write.path):
            # Under bubblewrap what lies outside seems to be missing, so `cp` takes a folder there for a file to make.
            write = write._replace(act=Act.TOUCH)
        elif exists == makes or not os.path.isdir(os.path.dirname(write.to or write.path)):
            return  # It would fail under any grant.
        paths = [path for path in (write.path, write.to) if path and not is_cache(path)]
        if [path for path in paths if not self._is_allowed(write, path, caller)]:
            return
        if self._recorder and write.act is not Act.TOUCH and not all(map(self.reach.is_private, paths)):
            self._follow(write, self._recorder, caller.thread)

    def _is_allowed(self, write: Write, path: str, caller: Caller) -> bool:
        needs_folder = write.act in (Act.REMOVE, Act.MOVE, Act.SWAP)
        folder = os.path.dirname(path)
        if all(self.reach.access(each) is Access.WRITE for each in ([path, folder] if needs_folder else [path])):
            return True
        if write.act is Act.OPEN_BOTH_WAYS and self.reach.access(path) is Access.READ and is_database(path):
            self.databases.update([path] if len(self.databases) < REFUSALS else [])
        elif not is_gits_habit(path, caller.command_line, is_slight=write.act in (Act.TOUCH, Act.LINK)):
            needs = folder if needs_folder and self.reach.allowance(path, write=True) else path
            is_folder = write.act is Act.MAKE_FOLDER and self.offers_alone(write, caller)
            self.refuse_write(path, needs, made_up=write.made_up, is_folder=is_folder)
        return False

    def _follow(self, write: Write, recorder: Recorder, thread: int) -> None:
        trees = [write.path, write.to] if write.act is Act.SWAP else [write.path] if write.to else []
        within_trees = sorted({below for tree in trees for below in _below(tree)}) or [""]
        if write.act is Act.REMOVE:
            self._check_deletion([write.path], thread)
        elif write.act is Act.MOVE and self.reach.is_private(write.to):
            self._check_deletion([write.path + below for below in within_trees], thread)
        elif write.act is Act.MOVE:
            self._origins.move(write.path, write.to, within_trees, thread, is_own=self.reach.is_private(write.path))
        elif write.act in (Act.CREATE, Act.MAKE_FOLDER):
            self._origins.make(write.path)
        for path in (root + below for below in within_trees for root in (write.path, write.to) if root):
            if not self.reach.is_private(path) and not is_cache(path):
                recorder.keep(path, thread)

    def _check_deletion(self, paths: list[str], thread: int) -> None:
        for path in () if self.permissions.delete else paths:
            if not (is_cache(path) or self._origins.loses_nothing(path, thread)):
                self.refuse(Refusal("delete", path, "delete"))
                raise DeletionRefused


def _can_be_ready(folder: Write, caller: Caller) -> bool:
    """A granted folder is made before the run starts. That helps if its name lasts, and it may be there already."""
    program, *words = caller.command_line()
    insists = os.path.basename(program) == "mkdir" and not any(map(_PARENTS_OPTION.match, words))
    return not (insists or folder.made_up or is_stamped(os.path.basename(folder.path)))


def _below(root: str) -> Iterator[str]:
    """What to add to the path to name each thing in its tree, starting with itself."""
    yield ""
    pending = [root] if os.path.isdir(root) and not os.path.islink(root) else []
    while pending:
        for entry in entries(pending.pop()):
            yield entry.path[len(root) :]
            with suppress(OSError):
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
