"""The tools that change files: write_file and edit_file."""

import os
import secrets

from pydantic import Field

from remit.engines.builtin.tool import PathText, Tool
from remit.engines.builtin.workbench import ToolError, Workbench
from remit.model.limits import KIB, MIB

EDITABLE_BYTES = 16 * MIB

_WRITE = """
[ ! -e "$1" ] || need_file "$1"
[ -d "${1%/*}/" ] || mkdir -p "${1%/*}"
cat >"$1"
"""

_LOAD = """
need_file "$1"
size=$(wc -c <"$1")
[ $size -le "$2" ] || fail "The file has $size bytes, and edit_file takes at most $2."
echo $size
cat "$1"
"""

# A full disk or a timeout leaves the old file whole. A file that is granted by name can be a mount point, though.
_REPLACE = """
trap 'rm -f "$2"' EXIT
[ -w "$1" ] || fail "The file is read-only: $1"
cp -p "$1" "$2"
cat >"$2"
mv -f "$2" "$1" 2>/dev/null || cat "$2" >"$1"
"""


class WriteFile(Tool):
    """Write a text file, replacing all that it held. Missing folders are made."""

    path: PathText
    content: str

    def use(self, bench: Workbench) -> str:
        place, data = bench.locate(self.path, write=True), self.content.encode()
        if self.path.endswith("/"):
            raise ToolError("The path names a folder. Give the file's name too.")
        bench.keep(place)
        bench.script(_WRITE, place, stdin=data)
        return f"Wrote {len(data):,} bytes to {place}."


class EditFile(Tool):
    """Replace one exact piece of a text file, and leave the rest as it is."""

    path: PathText
    old_text: str = Field(min_length=1, description="It must occur exactly once, unless replace_all is set.")
    new_text: str
    replace_all: bool = False

    def use(self, bench: Workbench) -> str:
        place = bench.locate(self.path, write=True)
        edited, count = self._edit(_load(bench, place))
        beside = os.path.join(os.path.dirname(place), f"remit-edit-{secrets.token_hex(8)}")
        bench.keep(place)
        if bench.may_write(beside):
            bench.script(_REPLACE, place, beside, stdin=edited)
        else:
            bench.script(_WRITE, place, stdin=edited)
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


def _load(bench: Workbench, place: str) -> bytes:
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
