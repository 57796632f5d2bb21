"""A run's output, as its children and its reports get it."""

from remit.runfiles.transcript import TranscriptReader


def output_of(transcript: str, summary: str | None) -> str:
    return output_in(TranscriptReader(transcript), summary)


def output_in(reader: TranscriptReader, summary: str | None, enough: int | None = None) -> str:
    """What its command printed in its last attempt, as far as the transcript keeps that; or an agent's summary.

    `enough` is for a reader that stands at the last attempt. It stops once it has more characters than that.
    """
    printed: list[str] = []
    length = 0
    for entry in reader.read():
        if entry.kind == "attempt":
            printed, length = [], 0
        elif entry.kind == "output":
            printed.append(entry.text)
            if enough and (length := length + len(entry.text)) > enough:
                break
    return "".join(printed) or summary or ""
