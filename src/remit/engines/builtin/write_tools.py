"""The built-in agent's tools that change files: write_file and edit_file."""

import os
import secrets
import stat
from pathlib import Path

from pydantic import Field

from remit.engines.builtin.tool import BuiltinTool, PathText
from remit.engines.builtin.tool_context import ToolContext
from remit.engines.tools.offered import ToolError
from remit.model.limits import KIB, MIB
from remit.runfiles.disk_space import measure_disk
from remit.runfiles.undo.overwrite import can_be_replaced

EDITABLE_BYTES = 16 * MIB

_CREATE = """
[ ! -e "$1" ] || { need_file "$1"; fail "The file appeared meanwhile, and was left alone: $1"; }
[ -d "${1%/*}/" ] || mkdir -p "${1%/*}"
cat >"$1" || { rm -f "$1"; fail "Nothing was written."; }
"""

_LOAD = """
need_file "$1"
size=$(wc -c <"$1")
[ $size -le "$2" ] || fail "The file has $size bytes, and edit_file takes at most $2."
echo $size
cat "$1"
"""

# In both of these, $2 is the new size. The file is made that long before any of it is changed.
_IN_PLACE = """
[ -w "$1" ] || fail "The file is read-only: $1"
cut_to() { dd if=/dev/null of="$1" bs=1 seek="$2" 2>/dev/null; }
in_place() {
    old=$(($(wc -c <"$1")))
    [ "$2" -le $old ] || head -c $(($2 - old)) /dev/zero >>"$1" || { cut_to "$1" $old; fail "The file is as it was."; }
    cat 1<>"$1"
    cut_to "$1" "$2"
}
"""
_OVERWRITE = _IN_PLACE + 'in_place "$1" "$2"'
# Even a timeout leaves the old file whole. A file that is granted by name can be a mount point, though.
_REPLACE = (
    _IN_PLACE
    + """
trap 'rm -f "$3"' EXIT
trap 'exit 1' TERM
(umask 077 && cat >"$3") || fail "The file is as it was."
chmod "$4" "$3"
mv -f "$3" "$1" 2>/dev/null || in_place "$1" "$2" <"$3"
"""
)


class WriteFile(BuiltinTool):
    """Write a text file, replacing all that it held. Missing folders are made."""

    path: PathText
    content: str

    def run(self, context: ToolContext) -> str:
        resolved, data = context.resolve_granted_path(self.path, write=True), self.content.encode()
        if self.path.endswith("/"):
            raise ToolError("The path names a folder. Give the file's name too.")
        _save_file(context, resolved, data)
        return f"Wrote {len(data):,} bytes to {resolved}."


class EditFile(BuiltinTool):
    """Replace one exact piece of a text file, and leave the rest as it is."""

    path: PathText
    old_text: str = Field(min_length=1, description="It must occur exactly once, unless replace_all is set.")
    new_text: str
    replace_all: bool = False

    def run(self, context: ToolContext) -> str:
        resolved = context.resolve_granted_path(self.path, write=True)
        edited, count = self._edit(_load_file(context, resolved))
        _save_file(context, resolved, edited)
        return f"Replaced {count:,} {'occurrence' if count == 1 else 'occurrences'} in {resolved}."

    def _edit(self, data: bytes) -> tuple[bytes, int]:
        """Return the edited content and the count of replacements. On bytes, so nothing outside a match can change."""
        if b"\0" in data:
            raise ToolError("The file is binary, or text in an encoding such as UTF-16, and cannot be edited.")
        if not (self.old_text + self.new_text).isascii() and not _is_utf8(data):
            raise ToolError("The file is not UTF-8, so only ASCII text can be matched and put in it.")
        old, new = self.old_text.encode(), self.new_text.encode()
        if 0 < data.count(b"\r\n") == data.count(b"\n"):
            old, new = _with_crlf(old), _with_crlf(new)
        count = data.count(old)
        if count == 0:
            raise ToolError("old_text is not in the file. Read the file, and copy the text exactly.")
        if count > 1 and not self.replace_all:
            raise ToolError(f"old_text occurs {count:,} times. Give more of the text around it, or set replace_all.")
        if len(data) + count * (len(new) - len(old)) > 2 * EDITABLE_BYTES:
            raise ToolError(f"The file would grow past {2 * EDITABLE_BYTES:,} bytes.")
        return data.replace(old, new), count


def _save_file(context: ToolContext, resolved: str, data: bytes) -> None:
    """Write a file, which keeps its mode, owner, attributes and other names. With no room, it stays as it was."""
    real, temporary = (
        context.host_path(resolved),
        os.path.join(os.path.dirname(resolved), f"remit-edit-{secrets.token_hex(8)}"),
    )
    context.save_for_undo(resolved)
    if not os.path.isfile(real):
        context.run_script(_CREATE, resolved, stdin=data)
    elif context.may_write(temporary) and can_be_replaced(real):
        mode = f"{stat.S_IMODE(os.stat(real).st_mode):o}"
        context.run_script(_REPLACE, resolved, str(len(data)), temporary, mode, stdin=data)
    elif (room := measure_disk(Path(real))).total and room.free < len(data):
        # Where a disk copies on write, even the part that is overwritten takes new room.
        raise ToolError("No space left on device. The file is as it was.")
    else:
        context.run_script(_OVERWRITE, resolved, str(len(data)), stdin=data)


def _load_file(context: ToolContext, resolved: str) -> bytes:
    size, _, data = context.run_script(
        _LOAD, resolved, str(EDITABLE_BYTES), output_limit=EDITABLE_BYTES + KIB
    ).partition(b"\n")
    if size != str(len(data)).encode():
        raise ToolError("The file changed while it was being read, and was left alone.")
    return data


def _with_crlf(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True
