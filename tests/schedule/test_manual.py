import re
import shlex
from pathlib import Path

from remit.schedule import parse_instant, parse_schedule, preview
from remit.schedule.fixing import fix_schedule

PAGE = (Path(__file__).parents[2] / "docs" / "schedules.md").read_text()


def test_each_example_is_read_as_the_page_says():
    table = PAGE.partition("## Forms")[2].partition("###")[0]
    _header, *rows = (line.strip("| ").split(" | ") for line in table.splitlines() if line.startswith("| "))
    assert len(rows) >= 10
    assert [[text, parse_schedule(text.strip("`"), "UTC").description] for text, _ in rows] == rows


def test_each_relative_example_is_fixed_as_the_page_says():
    rows = re.findall(r"^\| `(.+)` \| `(.+)` \|$", PAGE, re.MULTILINE)
    now = parse_instant("2027-01-06 10:20", "UTC")
    assert len(rows) >= 5
    assert [(text, fix_schedule(text, "UTC", now)) for text, _ in rows] == rows


def test_the_example_preview_gives_the_quoted_note():
    (command,) = re.findall(r'^remit preview ".*', PAGE, re.MULTILINE)
    text, _, zone, _, after = shlex.split(command)[2:]
    (note,) = preview(parse_schedule(text, zone), parse_instant(after, zone)).notes
    assert f"> {note}" in PAGE
