"""The page with a day's timeline of all tasks."""

from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo

from starlette.responses import Response

from remit.control.queries.timeline import DayTimeline, Stretch, get_day_timeline
from remit.model.messages.wording import format_count, format_seconds
from remit.model.outcome import Status
from remit.model.task import Task
from remit.schedule.spans import parse_day
from remit.web.page_request import PageRequest, build_url, parse_whole_number
from remit.web.routing import PageRouter

router = PageRouter()

_PAGE_SIZE = 50
_NARROWEST = 0.4
"""The least width of a mark, in percent of the day."""


@dataclass(frozen=True)
class TimelineMark:
    """A stretch as it is drawn, with its place in percent of the day."""

    left: float
    width: float
    tone: str
    label: str
    path: str | None


@router.get("/timeline")
def show_timeline(request: PageRequest) -> Response:
    day, zone = parse_day(request.query("day")) if request.query("day") else None, request.zone
    offset = parse_whole_number(request.query("from") or "0")
    timeline = get_day_timeline(request.session, day, zone, request.query("q"), offset=offset, limit=_PAGE_SIZE)
    # A day on which the clocks change has 23 or 25 hours, so its ticks are found by walking through it.
    steps = (timeline.start + timedelta(minutes=30 * number) for number in range(52))
    ticks = [
        (_place(timeline, instant), f"{local:%H:%M}")
        for instant in steps
        if instant < timeline.end and (local := instant.astimezone(zone)).hour % 3 == 0 and not local.minute
    ]
    return request.render(
        "timeline.html",
        timeline=timeline,
        rows=[(row.task, [_draw(timeline, row.task, each, zone) for each in row.stretches]) for row in timeline.rows],
        ticks=ticks,
        place=lambda instant: _place(timeline, instant),
        counts=[(status, timeline.counts[status]) for status in Status if timeline.counts[status]],
        day_before=timeline.day - timedelta(days=1),
        day_after=timeline.day + timedelta(days=1),
        offset=offset,
        page_size=_PAGE_SIZE,
    )


def _place(timeline: DayTimeline, instant: datetime) -> float:
    return round(100 * min(1, max(0, (instant - timeline.start) / (timeline.end - timeline.start))), 2)


def _draw(timeline: DayTimeline, task: Task, stretch: Stretch, zone: tzinfo | None) -> TimelineMark:
    left = min(_place(timeline, stretch.began), 100 - _NARROWEST)
    width = round(max(_NARROWEST, _place(timeline, stretch.ended) - left), 2)
    began, ended = (f"{instant.astimezone(zone):%H:%M}" for instant in (stretch.began, stretch.ended))
    span = began if began == ended else f"{began} to {ended}"
    if stretch.status is None:
        return TimelineMark(left, width, "coming", f"{span}: to come", None)
    if stretch.run_id:
        seconds = (stretch.ended - stretch.began).total_seconds()
        label = f"{began}: {stretch.status}" + (f", {format_seconds(seconds)}" if seconds else "")
        return TimelineMark(left, width, stretch.status, label, f"/runs/{stretch.run_id}")
    path = build_url("/runs", task=task.id, status=stretch.status, since=timeline.day, until=timeline.day)
    return TimelineMark(
        left, width, stretch.status, f"{span}: {format_count(stretch.run_count, 'run')} {stretch.status}", path
    )
