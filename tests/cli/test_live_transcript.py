"""How a terminal follows an agent's command."""

from datetime import UTC, datetime

from remit.cli.render.transcript import print_transcript
from remit.cli.terminal import Terminal
from remit.runfiles.transcript import TranscriptEntry


def test_a_commands_output_is_printed_in_whole_lines_and_only_once(capsys):
    parts = [("tool_output", "one\ntw"), ("tool_output", "o\nthr"), ("tool_result", "one\ntwo\nthree")]
    entries = (TranscriptEntry(datetime.now(UTC), kind, text, "shell") for kind, text in parts)
    print_transcript(Terminal(False), entries)
    lines = [line.strip(" │") for line in capsys.readouterr().out.splitlines()]
    assert lines == ["output of shell", "one", "two", "result of shell", "three"]
