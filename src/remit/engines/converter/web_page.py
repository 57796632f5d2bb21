"""Turns HTML into Markdown, with its links and tables, and without its scripts and styles."""

import html_to_markdown
from html_to_markdown import ConversionOptions, PreprocessingOptions

from remit.engines.converter import Converted

_HEAD_CHARS = 200_000


def convert(data: bytes, url: str) -> Converted:
    markup = data.decode()
    options = ConversionOptions(
        # Its cleaning drops forms, which some sites wrap around a whole page, and menus, which link to the next one.
        preprocessing=PreprocessingOptions(enabled=False),
        inline_data_media="alt_text_only",
        hidden_content="reachable",  # such as the tabs that are not open
        compact_tables=True,
        extract_metadata=False,  # or every <meta> would head the text
        base_url=url,
    )
    page = html_to_markdown.convert(markup, options)
    head = html_to_markdown.convert(markup[:_HEAD_CHARS]).metadata
    title = head and head.document.title
    text = (page.content or "").strip()
    if not text:
        caption = "[The page has no text. Scripts may write it, and none are run. For its markup, use raw=true.]"
    else:
        caption = "[Part of the page could not be read. For its markup, use raw=true.]" if page.warnings else ""
    return Converted(caption, f"Title: {title}\n\n{text}" if title else text)
