"""The page that learns a task's permissions, in one run now or by watching its next."""

from starlette.responses import Response

from remit.control.approval.one_run import expect_basis
from remit.control.learning import next_run, one_run
from remit.model.messages.learning import ONE_RUN_WARNING
from remit.web.page_request import PageRequest, redirect
from remit.web.routing import PageRouter

router = PageRouter()


@router.get("/tasks/{target}/learn")
def confirm_one_run(request: PageRequest) -> Response:
    review = one_run.review_one_run(request.session, request.target)
    task = review.offer.task
    return request.render("learn.html", task=task, review=review, warning=ONE_RUN_WARNING.format(task=task.name))


@router.post("/tasks/{target}/learn")
def start_one_run(request: PageRequest) -> Response:
    offer = one_run.offer_one_run(request.session, request.target, request.revision)
    expect_basis(offer.task, offer.fingerprint, request.field("basis"))
    return redirect(f"/runs/{one_run.start_one_run(request.session, offer).id}")


@router.post("/tasks/{target}/watch")
def watch_next_run(request: PageRequest) -> Response:
    return request.render("watched.html", decisions=next_run.watch_next_runs(request.session, [request.target]))


@router.post("/tasks/{target}/unwatch")
def stop_watching(request: PageRequest) -> Response:
    stopped = next_run.stop_watching(request.session, [request.target])
    return redirect(f"/tasks/{stopped[0].task.id}" if stopped else "/")


@router.post("/watch")
def watch_all_next_runs(request: PageRequest) -> Response:
    return request.render("watched.html", decisions=next_run.watch_next_runs(request.session, None))
