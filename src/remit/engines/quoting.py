"""Quotes another program's words in a sentence of Remit's. Mask them first: a cut could leave half of a secret."""

QUOTED_CHARS = 300


def to_one_line(text: str) -> str:
    """Collapse all white space, and drop any full stop at the end."""
    return " ".join(text.split()).rstrip(".")


def quote_in_sentence(opening: str, text: str) -> str:
    """Return `opening` as a sentence, with a colon and the start of `text` if there is any."""
    line = to_one_line(text)
    quoted = line if len(line) <= QUOTED_CHARS else f"{line[:QUOTED_CHARS]}…"
    return f"{opening}: {quoted}." if quoted else f"{opening}."
