"""The tools that change files: write_file and edit_file."""

import os
import secrets
import stat
from pathlib import Path

from pydantic import Field

from remit.engines.builtin.tool import PathText, Tool
from remit.engines.builtin.tool_context import ToolContext, ToolError
from remit.model.limits import KIB, MIB
from remit.runfiles.disk_space import room_in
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


class WriteFile(Tool):
    """Write a text file, replacing all that it held. Missing folders are made."""

    path: PathText
    content: str

    def use(self, bench: ToolContext) -> str:
        place, data = bench.locate(self.path, write=True), self.content.encode()
        if self.path.endswith("/"):
            raise ToolError("The path names a folder. Give the file's name too.")
        _save(bench, place, data)
        return f"Wrote {len(data):,} bytes to {place}."


class EditFile(Tool):
    """Replace one exact piece of a text file, and leave the rest as it is."""

    path: PathText
    old_text: str = Field(min_length=1, description="It must occur exactly once, unless replace_all is set.")
    new_text: str
    replace_all: bool = False

    def use(self, bench: ToolContext) -> str:
        place = bench.locate(self.path, write=True)
        edited, count = self._edit(_load(bench, place))
        _save(bench, place, edited)
        return f"Replaced {count:,} {'occurrence' if count == 1 else 'occurrences'} in {place}."

    def _edit(self, data: bytes) -> tuple[bytes, int]:
        """Works on bytes, so that nothing outside the match can change."""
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


def _save(bench: ToolContext, place: str, data: bytes) -> None:
    """If there is no room, the file stays as it was. It keeps its mode, owner, attributes and other names."""
    real, beside = bench.host_path(place), os.path.join(os.path.dirname(place), f"remit-edit-{secrets.token_hex(8)}")
    bench.keep(place)
    if not os.path.isfile(real):
        bench.script(_CREATE, place, stdin=data)
    elif bench.may_write(beside) and can_be_replaced(real):
        mode = f"{stat.S_IMODE(os.stat(real).st_mode):o}"
        bench.script(_REPLACE, place, str(len(data)), beside, mode, stdin=data)
    elif (room := room_in(Path(real))).total and room.free < len(data):
        # Where a disk copies on write, even the part that is overwritten takes new room.
        raise ToolError("No space left on device. The file is as it was.")
    else:
        bench.script(_OVERWRITE, place, str(len(data)), stdin=data)


def _load(bench: ToolContext, place: str) -> bytes:
    size, _, data = bench.script(_LOAD, place, str(EDITABLE_BYTES), keep=EDITABLE_BYTES + KIB).partition(b"\n")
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
