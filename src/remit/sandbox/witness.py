"""What one attempt's processes try to do: lists what is refused, and keeps what is about to change."""

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple, Protocol

from remit.model.limits import REFUSALS
from remit.model.outcome import Refusal
from remit.sandbox.incidental import is_cache, is_index_refresh
from remit.sandbox.paths import entries, within
from remit.sandbox.reach import Access, Reach


class Act(Enum):
    CREATE = auto()
    MAKE_FOLDER = auto()
    CHANGE = auto()
    """Its content or mode."""
    TOUCH = auto()
    """Anything else about it."""
    REMOVE = auto()
    MOVE = auto()
    SWAP = auto()


class Write(NamedTuple):
    act: Act
    path: str
    to: str = ""
    made_up: bool = False
    """Its name is a random one."""


class Caller(Protocol):
    thread: int

    def command_line(self) -> list[str]: ...


class Keeper(Protocol):
    def keep(self, path: str, thread: int | None = None) -> None:
        """Remember the path as it is, since this thread is about to change it."""

    def note_gap(self, why: str) -> None: ...


class DeletionRefused(Exception):
    pass


class Witness:
    """With a keeper it serves an agent, whose changes can be undone and who deletes only if the grant says so."""

    def __init__(self, reach: Reach, keeper: Keeper | None = None, made: Iterable[str] = ()) -> None:
        """`made`: the paths that earlier attempts of the run made."""
        self.reach = reach
        self.permissions = reach.confinement.authority.permissions
        self.overflowed = False
        self._keeper = keeper
        self._lock = threading.Lock()
        self._refusals: dict[tuple[str, str], Refusal] = {}
        self._on_the_way: set[str] = set()
        self._made = set(made)
        self._moved_from: dict[str, str] = {}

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

    def refuse_write(self, path: str, needs: str = "", *, made_up: bool = False, on_the_way: bool = False) -> None:
        """`on_the_way`: the path may be only a step towards another, which will then take its place."""
        with self._lock:
            for step in [step for step in self._on_the_way if within(path, step)]:
                self._on_the_way.remove(step)
                self._refusals.pop(("write", step), None)
        if on_the_way:
            self._on_the_way.add(path)
        self.refuse(Refusal("write", path, self.reach.allowance(needs or path, write=True), made_up))

    def missed(self) -> None:
        if self._keeper:
            self._keeper.note_gap("A program hid its calls from Remit, so what it changed was not kept.")

    def see(self, write: Write, caller: Caller) -> None:
        """Called just before the kernel judges the write. Raises DeletionRefused to stop it."""
        makes = write.act in (Act.CREATE, Act.MAKE_FOLDER)
        if os.path.lexists(write.path) == makes or not os.path.isdir(os.path.dirname(write.to or write.path)):
            return  # It would fail under any grant.
        paths = [path for path in (write.path, write.to) if path and not is_cache(path)]
        if [path for path in paths if not self._is_allowed(write, path, caller)]:
            return
        if self._keeper and write.act is not Act.TOUCH and not all(map(self.reach.is_private, paths)):
            self._follow(write, self._keeper, caller.thread)

    def _is_allowed(self, write: Write, path: str, caller: Caller) -> bool:
        needs_folder = write.act in (Act.REMOVE, Act.MOVE, Act.SWAP)
        folder = os.path.dirname(path)
        if all(self.reach.access(each) is Access.WRITE for each in ([path, folder] if needs_folder else [path])):
            return True
        if not is_index_refresh(path, caller.command_line):
            is_grantable = self.reach.allowance(path, write=True)
            self.refuse_write(path, folder if needs_folder and is_grantable else path, made_up=write.made_up)
        return False

    def _follow(self, write: Write, keeper: Keeper, thread: int) -> None:
        if write.act is Act.REMOVE or (write.act is Act.MOVE and self.reach.is_private(write.to)):
            self._check_deletion(write)
        if write.act in (Act.CREATE, Act.MAKE_FOLDER):
            self._made.add(write.path)
        trees = [write.path, write.to] if write.act is Act.SWAP else [write.path] if write.to else []
        for below in {below for tree in trees for below in _below(tree)} or [""]:
            for root in filter(None, (write.path, write.to)):
                if not self.reach.is_private(root) and not is_cache(root + below):
                    keeper.keep(root + below, thread)
            if write.act is Act.MOVE:
                self._follow_move(write.path + below, write.to + below)

    def _follow_move(self, source: str, target: str) -> None:
        if os.path.lexists(target) and target not in self._made:
            return
        if source in self._made or self.reach.is_private(source):
            self._made.add(target)
        else:
            self._made.discard(target)
            self._moved_from[target] = self._moved_from.get(source, source)

    def _check_deletion(self, write: Write) -> None:
        for path in (write.path + below for below in (_below(write.path) if write.to else [""])):
            # Editors set a file aside, write its successor, and then remove what they set aside.
            original = self._moved_from.get(path, path)
            is_replaced = original != path and os.path.lexists(original)
            is_folder = os.path.isdir(path) and not os.path.islink(path)
            if not (self.permissions.delete or path in self._made or is_replaced or is_folder or is_cache(path)):
                self.refuse(Refusal("delete", path, "delete"))
                raise DeletionRefused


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
