"""Says what a call that means to write is aimed at, for the witness.

A run could swap a path after it has been read. So this explains and remembers, and the sandbox enforces.
"""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import os
import re

from remit.sandbox.access_recorder import Act, Write
from remit.sandbox.linux.supervisor.resolve_path import FileCall
from remit.sandbox.linux.supervisor.signatures import EXCLUSIVE, WRITING_FLAGS, Operation, Signature

_RENAME_NOREPLACE, _RENAME_EXCHANGE = 1, 2
# An access list, which is an extended attribute, sets the mode too.
_ACTS = dict.fromkeys(("chmod", "fchmod", "fchmodat", "setxattr", "fsetxattr"), Act.CHANGE) | {
    "truncate": Act.OVERWRITE
}
_RANDOM_NAME = re.compile(r"(?:^|[._-]|tmp|temp|sed)[A-Za-z0-9_]{6,}(?:\.\w{1,8})?$|[0-9A-Z].{0,7}(?:\.\w{1,8})?$")


def act_of_change(signature: Signature) -> Act:
    return _ACTS.get(signature.call, Act.TOUCH)


def writes_of(file_call: FileCall) -> list[Write]:
    _, signature, flags, place, second = file_call
    path = place.host
    match signature.operation:
        case Operation.OPEN:
            return _opening(file_call) if flags & WRITING_FLAGS and not flags & os.O_PATH else []
        case Operation.MAKE_FOLDER:
            return [Write(Act.MAKE_FOLDER, path, made_up=_is_made_up(path, file_call.mode == 0o700))]
        case Operation.MAKE_NODE | Operation.MAKE_LINK:
            return [Write(Act.CREATE, path, is_link=signature.operation is Operation.MAKE_LINK)]
        case Operation.REMOVE:
            return [Write(Act.REMOVE, path)]
        case Operation.CHANGE:
            return [Write(act_of_change(signature), path)]
        case Operation.HARD_LINK if second:
            return [Write(Act.LINK, path), Write(Act.CREATE, second.host)]
        case Operation.RENAME if second and second.host != path:
            if flags & _RENAME_NOREPLACE and os.path.lexists(second.host):
                return []
            act = Act.SWAP if flags & _RENAME_EXCHANGE else Act.MOVE
            return [Write(act, path, second.host, is_link=os.path.islink(path))]
    return []


def _opening(file_call: FileCall) -> list[Write]:
    path, flags = file_call.place.host, file_call.flags
    if flags & os.O_TMPFILE == os.O_TMPFILE:
        return [Write(Act.TOUCH, path)]
    if not os.path.lexists(path):
        is_like_mkstemp = flags & (EXCLUSIVE | os.O_ACCMODE) == EXCLUSIVE | os.O_RDWR and file_call.mode == 0o600
        return [Write(Act.CREATE, path, made_up=_is_made_up(path, is_like_mkstemp))] if flags & os.O_CREAT else []
    if flags & EXCLUSIVE == EXCLUSIVE or os.path.isdir(path) or not flags & (os.O_ACCMODE | os.O_TRUNC):
        return []
    if flags & os.O_APPEND and not flags & os.O_TRUNC:
        return [Write(Act.CHANGE, path)]
    return [Write(Act.OPEN_BOTH_WAYS if flags & (os.O_ACCMODE | os.O_TRUNC) == os.O_RDWR else Act.OVERWRITE, path)]


def _is_made_up(path: str, is_made_like_one: bool) -> bool:
    """Whether it seems to be a temporary file or folder with a random name."""
    return is_made_like_one and bool(_RANDOM_NAME.search(os.path.basename(path)))
