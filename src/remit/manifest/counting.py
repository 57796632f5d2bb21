"""Counts a large document's values before it is read, since reading a million of them takes most of a minute.

libyaml does it thirty times as fast. It is not trusted with their meaning: it knows only YAML 1.1.
"""

from contextlib import suppress

from remit.model.limits import MANIFEST_DEPTH, MANIFEST_VALUES


def line_past_the_most_values(content: bytes) -> int | None:
    """None if there are few enough, or if some other fault comes first, which is left for the reader to name."""
    if len(content) <= MANIFEST_VALUES:
        return None
    import yaml  # type: ignore[import-untyped]

    if not yaml.__with_libyaml__:
        return None
    # JSON spells some characters as two \u escapes, which libyaml refuses. \_ is an escape too.
    loader, values, depth = yaml.CBaseLoader(content.replace(b"\\u", b"\\_")), 0, 0
    with suppress(yaml.YAMLError):
        for event in iter(loader.get_event, None):
            if isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            elif isinstance(event, yaml.NodeEvent):
                values, depth = values + 1, depth + isinstance(event, yaml.CollectionStartEvent)
                if values > MANIFEST_VALUES:
                    return int(event.start_mark.line) + 1
                if depth > MANIFEST_DEPTH:
                    break
    return None
