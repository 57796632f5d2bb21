"""The words of a schedule in English: patterns for names, and one spelling for each thing that has several."""

import re
from collections.abc import Callable, Sequence

from remit.schedule.cronfields import MONTH, WEEKDAYS


def _match_any_prefix(names: Sequence[str]) -> str:
    return "|".join(name[:length] for name in names for length in range(len(name), 2, -1))


WEEKDAY_NAME = rf"(?:{_match_any_prefix(WEEKDAYS)})s?\b"
MONTH_NAME = rf"(?:{_match_any_prefix(MONTH.names)})\b"
ORDINAL_ENDING = r"(?:st|nd|rd|th)"
SEPARATOR = r"(?:,(?:and )?| and )"
RANGE = r"(?: ?- ?| (?:to|through) )"

_ONES = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_TEENS = ("ten", "eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen")
_TENS = {"twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "ninety": 90}
_NUMBERS = {word: number for number, word in enumerate((*_ONES, *_TEENS), 1)} | _TENS
_IRREGULAR = {1: "first", 2: "second", 3: "third", 5: "fifth", 8: "eighth", 9: "ninth", 12: "twelfth"}
_ORDINALS = {_IRREGULAR.get(number, re.sub("y$", "ie", word) + "th"): number for word, number in _NUMBERS.items()}
_AFTER_TENS = rf"\b(?:({'|'.join(_TENS)})[ -])?"


def format_ordinal(number: int) -> str:
    return f"{number}{'th' if number % 100 in (11, 12, 13) else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"


def join_words(words: Sequence[str], last: str = "and") -> str:
    *others, final = words
    return f"{', '.join(others)} {last} {final}" if others else final


def _spell_ordinal(match: re.Match[str]) -> str:
    return format_ordinal(_TENS.get(match[1], 0) + _ORDINALS[match[2]])


_PLAIN_WORDS = {
    *("every", "day", "daily", "weekly", "monthly", "weekday", "weekdays", "weekends"),
    *("on", "at", "and", "last", "am", "pm", "noon", "midnight"),
    *(name[:length] for name in WEEKDAYS for length in (3, None)),
}
"""Common words that no rewrite changes."""

# Applied in order, so a later one sees what the earlier ones wrote.
_REWRITES: tuple[tuple[str, str | Callable[[re.Match[str]], str]], ...] = (
    (r"^runs? |[.!]$|(?<=[a-z]{3})\.(?=[ ,-])| sharp\b| ?o['\N{RIGHT SINGLE QUOTATION MARK}]?clock", ""),
    (r"[\N{EN DASH}\N{EM DASH}]", "-"),
    (r" ?& ?", " and "),
    (r" ?@ ?", " at "),
    (r"\bthru\b", "through"),
    (r"\beach\b", "every"),
    (r"\beveryday\b", "every day"),
    (r"\b(?:tmrw?|tomm?orr?ow)\b", "tomorrow"),
    (r"\bm-f\b", "mon-fri"),
    (r"\bmwf\b", "mon,wed,fri"),
    (rf"\b({WEEKDAY_NAME}) ?/ ?(?={WEEKDAY_NAME})", r"\1,"),
    (r"\b(?:business|work(?:ing)?|week)[ -]?day(s?)\b(?!-)", r"weekday\1"),
    (r"\bweeknight(s?)\b", r"weekday night\1"),
    (r"\b(?:at|on|over) the weekends?\b", "on weekends"),
    (r"\bpenultimate\b|\bnext[ -]to[ -]last\b", "2nd last"),
    (r"\bfinal\b", "last"),
    (_AFTER_TENS + rf"({'|'.join(_NUMBERS)})\b", lambda match: str(_TENS.get(match[1], 0) + _NUMBERS[match[2]])),
    (r"(?<![0-9] )\b(?:(twenty)[ -])?(second)(?=[ ,-](?!on\b|from\b|between\b))", _spell_ordinal),
    (_AFTER_TENS + rf"({'|'.join(word for word in _ORDINALS if word != 'second')})\b", _spell_ordinal),
    (rf"({ORDINAL_ENDING})[ -](?:to[ -])?last\b", r"\1 last"),
    (r"\b(?:an?|1) hour and a half\b", "90 minutes"),
    (r"\bhalf[ -]hourly\b|\b(?:twice|2 times) (?:an|per) hour\b", "every 30 minutes"),
    (r"\b(?:on|at) the half[ -]hour\b", "at :30"),
    (r"\b(?:a )?half[ -](?:an )?hour\b", "30 minutes"),
    (r"\b(?:a )?quarter[ -](?:of an )?hour\b", "15 minutes"),
    (r"\bonce (?:an?|per|every) ", "every "),
    (r"\bonce (?=(?:hour|dai|night|week|month|quarter|year)ly\b)", ""),
    (r"(^|\bin )an? (?=[a-z])", r"\g<1>1 "),
    (r"\bfortnightly\b|\bevery fortnight\b", "every 2 weeks"),
    (r"\bhourly\b", "every hour"),
    (r"\bannually\b", "yearly"),
    (r"\b(?:on |every )?alternat(?:e|ing) ", "every other "),
    (r"\bevery other (minute|hour|day|week|month|year)s?\b", r"every 2 \1s"),
    (r"\bevery other (?=(?:morning|afternoon|evening|night))", "every 2 days at "),
    (r"\bevery ([0-9]+)(?:st|nd|rd|th) (minute|hour|week|month|year)\b", r"every \1 \2s"),
    (r"\bevery ([23])[nr]d day\b(?! of| in| every)", r"every \1 days"),
    (rf"\bevery other (?={WEEKDAY_NAME}|weekend)", "every 2 weeks on "),
    (r"\b(?:month[ -]end)\b", "last day of the month"),
    (r"\b(start|beginning|end) of (?=(?:the |every )?(?:month|quarter|year)\b)", r"\1 day of "),
    (r"\b(?:at )?(?:the )?(?:start|beginning) day of\b", "1st day of"),
    (r"\b(?:at )?(?:the )?end day of\b", "last day of"),
)


def normalize_spacing(text: str) -> str:
    """Return the text in lower case, with single spaces, and none around commas."""
    return re.sub(" ?, ?", ",", " ".join(text.lower().split()))


def normalize_words(text: str) -> str:
    """Return the text with digits for numbers, and the usual word in place of each synonym."""
    text = normalize_spacing(text)
    if _PLAIN_WORDS.issuperset(re.findall(r"[^0-9 ,:-]+", text)):
        return text  # compiling the rewrites would add milliseconds to most commands
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    return normalize_spacing(text)


def cut_match(match: re.Match[str]) -> str:
    """Return the text that was searched, without what was matched."""
    return f"{match.string[: match.start()].strip(' ,')} {match.string[match.end() :].strip(' ,')}".strip()
