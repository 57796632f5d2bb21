"""Another program's words, in a sentence of Remit's. Mask them first, since a cut could leave half of a secret."""

QUOTED_CHARS = 300


def one_line(said: str) -> str:
    return " ".join(said.split()).rstrip(".")


def sentence(ours: str, said: str) -> str:
    """With the start of what was said, if anything was, after a colon."""
    line = one_line(said)
    quoted = line if len(line) <= QUOTED_CHARS else f"{line[:QUOTED_CHARS]}…"
    return f"{ours}: {quoted}." if quoted else f"{ours}."
