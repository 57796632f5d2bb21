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

_IGNORE_SIGPIPE = b"trap '[ $? != 141 ] || exit 0' EXIT"
_BEFORE_STAGE = b"{ %s; ( " % _IGNORE_SIGPIPE
_BEFORE_STAGE_WITH_STATUS = b"{ _remit_status=$?; %s; (exit $_remit_status) && :; ( " % _IGNORE_SIGPIPE
"""For a script that reads `$?`, which `trap` would have reset."""
_AFTER_STAGE = b" ); } "
_PIPES = ("|", "|&")
_ENDS_IN_A_STAGE = ("pipeline", "list", "negated_command")


@cache
def find_pipeline_shell() -> tuple[str, ...]:
    """Find a shell that has `pipefail`, with the options that make it most like /bin/sh. Empty if there is none."""
    probe = r"(set -o pipefail) && echo has; echo 'a\tb'"
    output = subprocess.run(["/bin/sh", "-c", probe], env={}, capture_output=True).stdout
    if output.startswith(b"has"):
        return ("/bin/sh", "-o", "pipefail")
    if not (bash := shutil.which("bash", path="/bin:/usr/bin:/usr/local/bin")):
        return ()
    return (bash, "--posix", *(("-O", "xpg_echo") if b"\t" in output else ()), "-o", "pipefail")


def build_argv(work: ShellWork, pipeline_shell: tuple[str, ...]) -> tuple[str, ...]:
    """Return the program and arguments that run a command, under a grant that pins this `pipeline_shell`."""
    if pipeline_shell and isinstance(work.command, str) and (script := _wrap_stages(work.command)):
        return (*pipeline_shell, "-ec", script, "/bin/sh")
    return work.argv


def has_pipeline(work: ShellWork) -> bool:
    return isinstance(work.command, str) and _wrap_stages(work.command) is not None


@lru_cache(maxsize=64)
def _wrap_stages(script: str) -> str | None:
    """Rewrite a script with each stage that writes to a pipe wrapped, or return None if it has no pipeline.

    A script that cannot be parsed is returned as it is, for the shell to judge.
    """
    if "|" not in script.replace("||", ""):
        return None
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    source = script.encode()
    root = Parser(Language(tree_sitter_bash.language())).parse(source).root_node
    if root.has_error:
        return script
    before = _BEFORE_STAGE_WITH_STATUS if "$?" in script or "${?" in script else _BEFORE_STAGE
    insertions = sorted(_find_insertions(root, before), key=lambda insertion: insertion[0])
    pieces, copied = [], 0
    for offset, text in insertions:
        pieces += [source[copied:offset], text]
        copied = offset
    return b"".join([*pieces, source[copied:]]).decode() if insertions else None


def _find_insertions(root: "Node", before_stage: bytes) -> Iterator[tuple[int, bytes]]:
    pending = [root]
    while pending:
        node = pending.pop()
        pending += node.children
        if node.type in _PIPES and node.parent and node.parent.type == "pipeline":
            yield _find_stage_before(node).start_byte, before_stage
            yield node.start_byte, _AFTER_STAGE


def _find_stage_before(pipe: "Node") -> "Node":
    """Find the node that starts the stage before a pipe.

    The grammar hangs a redirection on all of the list or pipeline before it, so this descends to the last stage.
    """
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
