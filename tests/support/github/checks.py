"""Check runs and commit statuses on the fake GitHub."""

from urllib.parse import unquote

from tests.support.github.routes import NOT_FOUND, helper, paged, route, setup


@setup
def _start(github):
    github.checks, github.statuses = [], []
    github.app_permissions |= {"checks": "read", "statuses": "read", "actions": "read"}


@helper
def add_check(github, ref, name, conclusion="failure", app="github-actions", **output):
    """`output` may have a `title`, a `summary` and a `text`."""
    check = {"id": next(github.ids), "name": name, "head_sha": github.git("rev-parse", ref), "app": {"slug": app}}
    github.checks.append(check := check | {"status": "completed", "conclusion": conclusion, "output": output})
    return check


@helper
def add_status(github, ref, context, state="failure", description=None):
    status = {"context": context, "state": state, "description": description}
    github.statuses.append(status | {"head_sha": github.git("rev-parse", ref)})


def _of_commit(github, call, ref, records, key):
    if not (commit := github.git("rev-parse", "--verify", "--quiet", f"{unquote(str(ref))}^{{commit}}")):
        return 422, {"message": f"No commit found for SHA: {ref}"}
    return paged(github, call, [each for each in records if each["head_sha"] == commit], key)


@route("GET", "/commits/(.+)/check-runs", "checks")
def _list_checks(github, call, ref):
    return _of_commit(github, call, ref, github.checks, "check_runs")


@route("GET", "/commits/(.+)/status", "statuses")
def _list_statuses(github, call, ref):
    return _of_commit(github, call, ref, github.statuses, "statuses")


@route("GET", r"/check-runs/(\d+)", "checks")
def _get(github, call, number):
    return next(((200, each) for each in github.checks if each["id"] == number), NOT_FOUND)
