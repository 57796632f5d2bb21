"""The entries of `network` that narrow a host to methods and paths, such as `GET shop.example/orders/*`.

The functions in `hosts.py` never match such an entry, so whatever does not know of rules refuses their hosts.
"""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import quote, unquote, unquote_to_bytes

from remit.model.access import hosts
from remit.model.access.hosts import ANY
from remit.model.errors import BadInput

EVERY_METHOD = "*"
METHODS = (
    *("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "QUERY"),
    *("PROPFIND", "PROPPATCH", "MKCOL", "COPY", "MOVE", "LOCK", "UNLOCK", "REPORT", "SEARCH", "PURGE"),
)
PATH_CHARS = 500

_EXAMPLE = "GET shop.example/orders/*"
_WRITTEN = re.compile(r"(?:(?P<methods>[A-Za-z*][A-Za-z*,| \t]*)[ \t]+)?(?P<host>[^\s/]+)(?P<path>/\S*)?")
_NAMED_SEGMENT = re.compile(r"\{[^/{}]*\}|<[^/<>]*>|(?<=/):[A-Za-z_]\w*(?![^/])")
"""How APIs' manuals write a part of a path that varies: `{id}`, `<id>` or `:id`."""
_UNESCAPED = "!$&'()+,;=:@"
_DECODINGS = 3


class RequestRule(NamedTuple):
    """One method, or every one, on the paths of a host that match a pattern."""

    method: str
    host: str
    """An entry of `network` for a whole host."""
    path: str
    """A `*` stands for any text within a segment, and as the whole last segment for everything below."""

    def __str__(self) -> str:
        return f"{self.method} {self.host}{self.path}"

    def matches(self, method: str, path: str) -> bool:
        """Whether the rule allows this method on a path that `spell_path` has spelt. GET allows HEAD."""
        if self.method not in (EVERY_METHOD, method) and (self.method, method) != ("GET", "HEAD"):
            return False
        patterns, segments = self.path.split("/"), path.split("/")
        fits = len(segments) >= len(patterns) if patterns[-1] == "*" else len(segments) == len(patterns)
        return fits and all(map(fnmatchcase, segments, patterns))


def parse_network(written: Iterable[str]) -> tuple[str, ...]:
    """Parse the entries of `network` into one spelling and order: whole hosts, then rules. `any` stands alone."""
    whole, rules = list[str](), set[RequestRule]()
    for entry in written:
        if entry.strip() in METHODS:
            raise BadInput(f"{entry.strip()} names no host. Give each method an entry of its own, as in {_EXAMPLE}.")
        if found := _parse_rules(entry):
            rules.update(found)
        else:
            whole.append(entry)
    named = hosts.parse_network(whole)
    return named if ANY in named else (*named, *map(str, sorted(rules, key=lambda rule: (*rule[1:], rule.method))))


def split_entries(text: str) -> list[str]:
    """Split what was typed in one box into entries of `network`. Commas and blanks part them, except within a rule."""
    method = "|".join((*METHODS, r"\*"))
    return re.findall(rf"(?:(?:{method})[,| \t]+)*[^\s,/]+(?:/\S*[^\s,]|/)?", text, re.IGNORECASE)


def get_rule(entry: str) -> RequestRule | None:
    """Return the rule that a stored entry is, or None if the entry is a whole host."""
    method, _, rest = entry.partition(" ")
    host, slash, path = rest.partition("/")
    return RequestRule(method, host, slash + path) if slash else None


def list_rules(network: Iterable[str]) -> list[RequestRule]:
    return list(filter(None, map(get_rule, network)))


def list_named_hosts(network: Iterable[str]) -> tuple[str, ...]:
    """Return the entries with each rule replaced by its whole host."""
    return tuple(dict.fromkeys(rule.host if (rule := get_rule(entry)) else entry for entry in network))


def find_rules(network: Sequence[str], host: str, port: int) -> list[RequestRule]:
    """Return the rules to which a canonical host is held. There are none if it is granted whole, or not at all."""
    rules = [rule for rule in list_rules(network) if hosts.allows_host([rule.host], host, port)]
    return [] if rules and hosts.allows_host(network, host, port) else rules


def find_idle_rules(network: Sequence[str]) -> list[RequestRule]:
    """Return the rules that narrow nothing, as another entry grants the whole of their host."""
    return [rule for rule in list_rules(network) if hosts.covers_entry(network, rule.host)]


def covers_entry(granted: str, entry: str) -> bool:
    """Whether one stored entry of `network` allows all that another does."""
    held, wanted = get_rule(granted), get_rule(entry)
    if granted == entry or not held:
        return granted == entry or hosts.covers_entry([granted], wanted.host if wanted else entry)
    if not wanted or (wanted.path.endswith("/*") and not held.path.endswith("/*")):
        return False
    return hosts.covers_entry([held.host], wanted.host) and held.matches(wanted.method, wanted.path)


def describe_entry(entry: str) -> str:
    """Put a stored entry of `network` in words, for a review."""
    if not (rule := get_rule(entry)):
        return hosts.describe_host_entry(entry)
    method = "any method" if rule.method == EVERY_METHOD else rule.method
    return f"{hosts.describe_host_entry(rule.host)}, only for {method} {'of ' * (' ' in method)}{rule.path}"


def normalize_path(path: str) -> str | None:
    """Resolve a path's `.` and `..`, escaped or not, and drop its repeated slashes.

    Returns None if servers differ on where the path leads, as with `..%2F`, `..;` or a backslash after `..`.
    """
    kept: list[str] = []
    segments = path.split("/")[1:]
    for segment in segments:
        if (decoded := unquote(segment)) == "..":
            del kept[-1:]
        elif decoded not in ("", "."):
            for _ in range(_DECODINGS):
                decoded = unquote(decoded)
            parts = (re.split(r"[;?#]", part)[0].strip() for part in re.split(r"[/\\]", decoded))
            if "#" in segment or "\\" in segment or "\0" in decoded or ".." in parts:
                return None
            kept.append(segment)
    is_folder = kept and unquote(segments[-1]) in ("", ".", "..")
    return "/" + "/".join(kept) + ("/" if is_folder else "")


def spell_path(path: str, *, is_pattern: bool = False) -> str:
    """Return the one spelling of a normalised path in which it is compared. An escaped slash stays escaped."""
    pieces = re.split(r"([/*])" if is_pattern else "(/)", path)
    return "".join(
        piece if index % 2 else quote(unquote_to_bytes(piece), safe=_UNESCAPED) for index, piece in enumerate(pieces)
    ).replace("/:", "/%3A")  # so that a repair never reads as the `:id` which a rule may not have


def _parse_rules(written: str) -> list[RequestRule]:
    """Parse an entry into a rule for each of its methods. There are none if it is meant as a whole host."""
    shown, parts = repr(written[:80]), _WRITTEN.fullmatch(written.strip())
    if not parts or not (parts["methods"] or parts["path"]):
        return []
    path = parts["path"] or "/*"
    if parts["host"].endswith(":") or (not parts["methods"] and re.fullmatch(r"/[0-9.]*", path)):
        raise BadInput(
            f"{shown} is not a host. Leave out any scheme or mask, as in example.com:8443, or in {_EXAMPLE}."
        )
    methods = re.findall(r"[^,|\s]+", (parts["methods"] or EVERY_METHOD).upper())
    if unknown := [method for method in methods if method not in (*METHODS, EVERY_METHOD, "ANY")]:
        raise BadInput(f"{shown} is not a host, and {unknown[0][:20]} is not a method. A rule is like {_EXAMPLE}.")
    if (host := hosts.parse_entry(parts["host"])) == ANY:
        raise BadInput(f"{shown} must name its host, as in {_EXAMPLE}.")
    return [RequestRule(method.replace("ANY", EVERY_METHOD), host, _parse_pattern(path, shown)) for method in methods]


def _parse_pattern(written: str, shown: str) -> str:
    if "?" in written:
        raise BadInput(f"{shown} has a query, and only paths are compared. Leave out the ? and all after it.")
    if named := _NAMED_SEGMENT.search(written):
        raise BadInput(f"{shown} would allow only the very text {named[0][:40]}. For any text there, write a *.")
    path = normalize_path(written.removesuffix("*") if written.endswith("/**") else written)
    if path is None or "**" in path or not written.isprintable():
        raise BadInput(f"{shown} has no plain path. A * stands for text within a segment, and a last /* for all below.")
    if len(path := spell_path(path, is_pattern=True)) > PATH_CHARS:
        raise BadInput(f"{shown} has a path of over {PATH_CHARS} characters. End a shorter one with /*.")
    return path
