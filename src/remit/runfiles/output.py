"""A run's output, as its children and its reports get it."""

from remit.runfiles.transcript import TranscriptReader


def output_of(transcript: str, summary: str | None) -> str:
    """What its command printed in its last attempt, as far as the transcript keeps that; or an agent's summary."""
    printed: list[str] = []
    for entry in TranscriptReader(transcript).read():
        if entry.kind == "attempt":
            printed.clear()
        elif entry.kind == "output":
            printed.append(entry.text)
    return "".join(printed) or summary or ""
