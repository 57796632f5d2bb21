"""Makes an inline script fail when any stage of a pipeline fails, unless the stage only lost its reader.

`pipefail` alone would fail `yes | head -1`, and would take the wrong branch of `cat log | grep -q x || alert`. So each
stage that writes to a pipe is wrapped, and its death by SIGPIPE becomes status 0 before the shell sees it.
"""

import shutil
import subprocess
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from remit.model.definition import ShellWork

if TYPE_CHECKING:
    from tree_sitter import Node

_FORGIVE = b"trap '[ $? != 141 ] || exit 0' EXIT"
_BEFORE_STAGE = b"{ %s; ( " % _FORGIVE
_BEFORE_STAGE_WITH_STATUS = b"{ _remit_status=$?; %s; (exit $_remit_status) && :; ( " % _FORGIVE
"""For a script that reads `$?`, which `trap` would have reset."""
_AFTER_STAGE = b" ); } "
_PIPES = ("|", "|&")
_ENDS_IN_A_STAGE = ("pipeline", "list", "negated_command")


@cache
def find_pipeline_shell() -> tuple[str, ...]:
    """A shell that has `pipefail`, with the options that make it most like /bin/sh. Empty if there is none."""
    test = r"(set -o pipefail) && echo has; echo 'a\tb'"
    said = subprocess.run(["/bin/sh", "-c", test], env={}, capture_output=True).stdout
    if said.startswith(b"has"):
        return ("/bin/sh", "-o", "pipefail")
    if not (bash := shutil.which("bash", path="/bin:/usr/bin:/usr/local/bin")):
        return ()
    return (bash, "--posix", *(("-O", "xpg_echo") if b"\t" in said else ()), "-o", "pipefail")


def argv_of(work: ShellWork, pipeline_shell: tuple[str, ...]) -> tuple[str, ...]:
    """The program and arguments that run a command under a grant which pins this shell."""
    if pipeline_shell and isinstance(work.command, str) and (script := _with_stages_wrapped(work.command)):
        return (*pipeline_shell, "-ec", script, "/bin/sh")
    return work.argv


def has_pipeline(work: ShellWork) -> bool:
    return isinstance(work.command, str) and _with_stages_wrapped(work.command) is not None


@lru_cache(maxsize=64)
def _with_stages_wrapped(script: str) -> str | None:
    """None if the script has no pipeline. One that cannot be parsed is left as it is, for the shell to judge."""
    if "|" not in script.replace("||", ""):
        return None
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    source = script.encode()
    root = Parser(Language(tree_sitter_bash.language())).parse(source).root_node
    if root.has_error:
        return script
    before = _BEFORE_STAGE_WITH_STATUS if "$?" in script or "${?" in script else _BEFORE_STAGE
    insertions = sorted(_insertions(root, before), key=lambda insertion: insertion[0])
    pieces, done = [], 0
    for at, text in insertions:
        pieces += [source[done:at], text]
        done = at
    return b"".join([*pieces, source[done:]]).decode() if insertions else None


def _insertions(root: "Node", before_stage: bytes) -> Iterator[tuple[int, bytes]]:
    pending = [root]
    while pending:
        node = pending.pop()
        pending += node.children
        if node.type in _PIPES and node.parent and node.parent.type == "pipeline":
            yield _stage_before(node).start_byte, before_stage
            yield node.start_byte, _AFTER_STAGE


def _stage_before(pipe: "Node") -> "Node":
    """The node at which the stage starts. The grammar hangs a redirection on all of the list or pipeline before it."""
    node = pipe.prev_sibling
    if node is None:  # after a here-document's operator, the rest of the line is inside the redirection
        node = pipe
        while node.type != "redirected_statement" and node.parent:
            node = node.parent
    while True:
        body = node.child_by_field_name("body") if node.type == "redirected_statement" else node
        if not body or body.type not in _ENDS_IN_A_STAGE:
            return node
        node = body.children[-1]
