"""A pull request's changed files on the fake GitHub, and the logs of the jobs of GitHub Actions."""

from tests.support.github.routes import NOT_FOUND, paged, route, setup

_STATUSES = {"A": "added", "D": "removed", "M": "modified"}


@setup
def _start(github):
    github.job_logs = {}
    """The signed address of each job's log, which is on another host."""


@route("GET", r"/pulls/(\d+)/files", "pull_requests")
def _list(github, call, number):
    if not (pull := github.find_pull(number)):
        return NOT_FOUND
    commits, files = f"refs/heads/{pull['base']['ref']}...{github.head_of(pull)}", []
    for line in github.git("diff", "--name-status", "--no-renames", commits).splitlines():
        status, path = line.split("\t")
        _, hunk, rest = github.git("diff", commits, "--", path).partition("\n@@")
        files.append({"filename": path, "status": _STATUSES[status]} | ({"patch": f"@@{rest}"} if hunk else {}))
    return paged(github, call, files)


@route("GET", r"/actions/jobs/(\d+)/logs", "actions")
def _log(github, call, job):
    return (302, b"", {"Location": github.job_logs[job]}) if job in github.job_logs else NOT_FOUND
