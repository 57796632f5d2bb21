"""The lists on the fake GitHub in which a poll finds events: issues' histories, pushes, workflow runs and suites."""

from tests.support.github.routes import NOT_FOUND, helper, now, paged, route, setup


@setup
def _start(github):
    github.activities, github.workflow_runs, github.suites = [], [], []


@helper
def add_push(github, branch, message="Mend the lid", by="anna"):
    """Add an empty commit to a branch, and return it."""
    ref, identity = f"refs/heads/{branch}", ("-c", "user.name=A", "-c", "user.email=a@b")
    before = github.git("rev-parse", ref)
    after = github.git(*identity, "commit-tree", "-p", before, "-m", message, f"{before}^{{tree}}")
    github.git("update-ref", ref, after)
    github.add_activity(branch, before, by)
    return after


@helper
def add_activity(github, branch, before, by):
    """Record that a branch has moved to where it is."""
    ref = f"refs/heads/{branch}"
    push = {"id": next(github.ids), "ref": ref, "before": before, "after": github.git("rev-parse", ref)}
    github.activities.append(push | {"timestamp": now(), "activity_type": "push", "actor": github.user(by)})
    for pull in github.pulls:
        if pull["head"]["ref"] == branch:
            pull["updated_at"] = now()


@helper
def add_workflow_run(github, branch, conclusion="failure", by="anna"):
    run = github.new_record(by) | {"workflow_id": 3, "check_suite_id": next(github.ids), "actor": github.user(by)}
    head = {"head_branch": branch, "head_sha": github.git("rev-parse", branch), "pull_requests": []}
    repository = {"id": github.id, "full_name": github.name}
    github.workflow_runs.append(run | head | {"head_repository": repository, "conclusion": conclusion})


@helper
def add_suite(github, branch, conclusion="failure", app="some-ci"):
    suite = {"id": next(github.ids), "conclusion": conclusion, "app": {"slug": app}, "updated_at": now()}
    github.suites.append(suite | {"head_branch": branch, "head_sha": github.git("rev-parse", branch)})


@route("GET", "/issues/events", "issues pull_requests")
def _list_issue_events(github, call):
    return paged(github, call, github.issue_events[::-1])


@route("GET", "/activity", "contents")
def _list_activities(github, call):
    ref = call.query.get("ref", "").removeprefix("refs/heads/")
    return paged(github, call, [each for each in github.activities[::-1] if not ref or each["ref"][11:] == ref])


@route("GET", r"/compare/(\w+\.\.\.\w+)", "contents")
def _compare(github, call, span):
    lines = (line.split(" ", 1) for line in github.git("log", "--reverse", "--format=%H %s", span).splitlines())
    commits = [{"sha": sha, "commit": {"message": message, "author": {"name": "A"}}} for sha, message in lines]
    return 200, {"html_url": f"{github.url}/{github.name}/compare/{span}", "commits": commits}


@route("GET", "/actions/runs", "actions")
def _list_workflow_runs(github, call):
    found = [each for each in github.workflow_runs[::-1] if call.query.get("status") in (None, each["conclusion"])]
    return paged(github, call, found, "workflow_runs")


@route("GET", r"/commits/(\w+)/check-suites", "checks")
def _list_suites(github, call, commit):
    return paged(github, call, [each for each in github.suites if each["head_sha"] == commit], "check_suites")


@route("GET", r"/pulls/(\d+)/reviews/(\d+)", "pull_requests")
def _get_review(github, call, _number, review):
    return next(((200, each) for each in github.reviews if each["id"] == review), NOT_FOUND)


@route("GET", r"/pulls/(\d+)/reviews/(\d+)/comments", "pull_requests")
def _list_comments_of_review(github, call, _number, review):
    return paged(github, call, [each for each in github.review_comments if each["pull_request_review_id"] == review])
