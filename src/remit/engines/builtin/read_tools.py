"""The built-in agent's tools that only read: read_file, list_files and search."""

from pydantic import Field

from remit.engines.builtin.documents import DOCUMENT_BYTES, FileResult, StartPage, is_document, read_document
from remit.engines.builtin.output import decode_text
from remit.engines.builtin.tool import BuiltinTool, PathText, ProgramArgument
from remit.engines.builtin.tool_context import ToolContext
from remit.engines.tools.offered import RESULT_BYTES, ToolError

_ONE_TOO_MANY = str(RESULT_BYTES + 1)  # the extra byte shows that there is more
_FURTHEST = 2**53
_LINE_CUT = " [line cut]"

_READ = """
need_file "$1"
exec <"$1"
{ tail -n "+$2" | tail -c "+$3"; } 2>/dev/null | head -c "$4"
"""

_LIST = """
need_path "$1"
[ -d "$1" ] || fail "Not a folder: $1"
cd "$1"
if [ "$2" = recursive ]; then find . -name .git -prune -o ! -type d -print | cut -c 3- | sort; else ls -1Ap; fi 2>&1 |
  head -c "$3"
"""

# The pattern goes by the environment, because find gives `;`, `+` and `{}` a meaning among a command's arguments.
_SEARCH = """
need_path "$1"
export PATTERN="$2"
grep -E -e "$PATTERN" /dev/null || [ $? = 1 ] || exit 1
find "$1" -type d -name .git -prune -o -type f -name "$3" \\
  -exec sh -c 'exec grep -nIE -e "$PATTERN" /dev/null "$@"' sh {} + 2>&1 |
  sed 's/^\\(.\\{250\\}.\\{250\\}\\)..*/\\1 [line cut]/' 2>/dev/null | head -c "$4"
"""


class ReadFile(BuiltinTool):
    """Read a text file, an image or a PDF. A long one comes in parts, and says how to get the next."""

    path: PathText
    start_line: int = Field(default=1, ge=1, le=_FURTHEST, description="The first line to read, counted from 1.")
    skip_bytes: int = Field(default=0, ge=0, le=_FURTHEST, description="Bytes to skip, to page a very long line.")
    start_page: StartPage = 1

    def run(self, context: ToolContext) -> str | FileResult:
        path, start = context.resolve_granted_path(self.path), (str(self.start_line), str(self.skip_bytes + 1))
        data = context.run_script(_READ, path, *start, _ONE_TOO_MANY)
        if start == ("1", "1") and is_document(data):
            if len(data) > RESULT_BYTES:
                data = context.run_script(_READ, path, *start, str(DOCUMENT_BYTES + 1), output_limit=2 * DOCUMENT_BYTES)
            return read_document(data, self.start_page, context)
        if not data:
            return "[The file is empty.]" if start == ("1", "1") else "[The file ends before that.]"
        page = _first_page(data)
        shown = context.request.mask.excerpt(page, cut_before=bool(self.skip_bytes), cut_after=len(page) < len(data))
        text = decode_text(shown)
        notes = [] if text.encode() == shown else ["[Bytes that are not UTF-8 text are shown as \ufffd.]"]
        if len(page) < len(data):
            notes.append(f"[The file goes on. Read on with {self._next_page_arguments(page)}.]")
        return "\n".join([text, *notes])

    def _next_page_arguments(self, page: bytes) -> str:
        if self.skip_bytes or not page.endswith(b"\n"):
            return f"start_line={self.start_line}, skip_bytes={self.skip_bytes + len(page)}"
        lines = page.count(b"\n")
        return f"start_line={self.start_line + lines}"


class ListFiles(BuiltinTool):
    """List a folder. The names of folders end in a slash."""

    path: PathText = "."
    recursive: bool = Field(default=False, description="List every file below it instead, except in .git.")

    def run(self, context: ToolContext) -> str:
        data = context.run_script(
            _LIST, context.resolve_granted_path(self.path), "recursive" if self.recursive else "flat", _ONE_TOO_MANY
        )
        return _format_first_page(data, "List a smaller folder.") or "[The folder is empty.]"


class SearchFiles(BuiltinTool):
    """Find the lines that match a pattern in a file, or in the text files below a folder, except in .git."""

    pattern: ProgramArgument = Field(description="A POSIX extended regular expression, as for grep -E.")
    path: PathText = "."
    glob: ProgramArgument = Field(default="*", description="Only files whose name matches, such as *.py.")

    def run(self, context: ToolContext) -> str:
        names = self.glob.removeprefix("**/")
        if "/" in names:
            raise ToolError("The glob matches a file's name alone. Give the folder as the path.")
        data = context.run_script(_SEARCH, context.resolve_granted_path(self.path), self.pattern, names, _ONE_TOO_MANY)
        *cut, rest = _format_first_page(data, "Narrow the search.").split(_LINE_CUT)
        masked = [decode_text(context.request.mask.excerpt(piece.encode(), cut_after=True)) for piece in cut]
        lines = _LINE_CUT.join([*masked, rest]).split("\n")
        return "\n".join(line.removeprefix(f"{context.workspace}/") for line in lines) or "[No line matches.]"


def _first_page(data: bytes) -> bytes:
    """Return as much as fits in a result: whole lines if there are any, and otherwise whole characters."""
    if len(data) <= RESULT_BYTES:
        return data
    if line_end := data.rfind(b"\n", 0, RESULT_BYTES) + 1:
        return data[:line_end]
    starts = (end for end in range(RESULT_BYTES, RESULT_BYTES - 4, -1) if data[end] & 0xC0 != 0x80)
    return data[: next(starts, RESULT_BYTES)]


def _format_first_page(data: bytes, advice: str) -> str:
    page = _first_page(data)
    return decode_text(page) + (f"[The rest is left out. {advice}]" if len(page) < len(data) else "")
