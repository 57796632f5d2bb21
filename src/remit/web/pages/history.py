"""Runs, workers, spend and the audit trail, across tasks."""

from starlette.responses import Response

from remit.control import dashboard
from remit.control.queries import inspect, paging, workers
from remit.model.outcome import Status
from remit.web.charts import Bar, Chart
from remit.web.page_request import PageRequest
from remit.web.routing import PageRouter
from remit.web.texts import cents

site = PageRouter()

_DAYS, _DAYS_IN_TABLE = 30, 7


@site.get("/runs")
def runs(visit: PageRequest) -> Response:
    task = inspect.task(visit.session, visit.query("task")).task if visit.query("task") else None
    status = next((each for each in Status if each == visit.query("status")), None)
    listing = paging.runs(visit.session, visit.window(50), task.id if task else None, status)
    return visit.render("runs.html", listing=listing, task=task, status_wanted=status, statuses=list(Status))


@site.get("/workers")
def fleet(visit: PageRequest) -> Response:
    return visit.render("workers.html", fleet=workers.fleet(visit.session))


@site.get("/spend")
def spend(visit: PageRequest) -> Response:
    found = dashboard.spend(visit.session, _DAYS)
    bars = [Bar(cost, f"{day:%b %d}") for day, cost in found.days.items()]
    chart = Chart(bars, cents, bars[0].label, bars[-1].label) if found.tasks else None
    return visit.render("spend.html", spend=found, chart=chart, days=list(found.days)[-_DAYS_IN_TABLE:])


@site.get("/audit")
def audit(visit: PageRequest) -> Response:
    return visit.render("audit.html", changes=paging.audit(visit.session, visit.window(100)))
