"""Takes some pages of a PDF, both as a PDF of their own and as text, for a model that takes no files."""

import io

from pypdf import PdfReader, PdfWriter

from remit.engines.converter import Converted, Unreadable

_PAGES = 20
_BYTES = 8_000_000
_TOKENS_A_PAGE = 1_600  # for its picture, beside its text
_CHARS_A_TOKEN = 3


def convert(data: bytes, start_page: int, text_bytes: int) -> Converted:
    """Convert the pages from `start_page` on: as many as keep their text within `text_bytes`, and at least one."""
    reader = PdfReader(io.BytesIO(data))
    if reader.is_encrypted and not reader.decrypt(""):
        raise Unreadable("The PDF is locked with a password.")
    total = len(reader.pages)
    if start_page > total:
        raise Unreadable(f"The PDF ends before that, at page {total}.")
    texts: list[str] = []
    for number in range(start_page, min(start_page + _PAGES, total + 1)):
        text = f"[Page {number}]\n{reader.pages[number - 1].extract_text().strip() or '[It has no text.]'}\n"
        if texts and len("".join([*texts, text]).encode(errors="replace")) > text_bytes:
            break
        texts.append(text)
    if len(texts) < total or reader.is_encrypted or len(data) > _BYTES:
        while len(data := _copy_pages(reader, start_page, len(texts))) > _BYTES and len(texts) > 1:
            del texts[len(texts) // 2 :]
    last, text = start_page + len(texts) - 1, "".join(texts)
    more = f" Read on with start_page={last + 1}." if last < total else ""
    caption = f"[Pages {start_page} to {last} of a PDF of {total}.{more}]"
    if len(data) > _BYTES:
        return Converted(f"{caption}\n[The page is too large to show, so this is its text alone.]", text)
    return Converted(caption, text, "application/pdf", len(texts) * _TOKENS_A_PAGE + len(text) // _CHARS_A_TOKEN, data)


def _copy_pages(reader: PdfReader, start_page: int, count: int) -> bytes:
    writer = PdfWriter()
    writer.append(reader, pages=(start_page - 1, start_page - 1 + count), import_outline=False)
    writer.write(written := io.BytesIO())
    return written.getvalue()
