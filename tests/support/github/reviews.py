"""Reviews of pull requests on the fake GitHub, and their comments on lines."""

import re

from tests.support.github.routes import NOT_FOUND, helper, now, paged, route, setup

_STATES = {"COMMENT": "COMMENTED", "APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", None: "PENDING"}


@setup
def _start(github):
    github.reviews, github.review_comments = [], []


@helper
def add_review(github, number, body, state="COMMENTED", by="anna", comments=(), commit_id=None):
    """Each of `comments` has a `path`, a `line` and a `body`."""
    pull, review = github.find_pull(number), github.new_record(by)
    shared = {"pull_request_url": f"{github.api}/repos/{github.name}/pulls/{number}"}
    shared["commit_id"] = commit_id or github.head_of(pull)
    review["html_url"] = f"{pull['html_url']}#pullrequestreview-{review['id']}"
    github.reviews.append(review := review | shared | {"body": body, "state": state, "submitted_at": now()})
    for each in comments:
        comment = github.new_record(by) | shared | {"side": "RIGHT", "pull_request_review_id": review["id"]} | each
        github.review_comments.append(comment | {"html_url": f"{pull['html_url']}#discussion_r{comment['id']}"})
    pull["updated_at"] = now()
    return review


def _of_pull(records, number):
    return [each for each in records if each["pull_request_url"].endswith(f"/{number}")]


@route("GET", r"/pulls/(\d+)/reviews", "pull_requests")
def _list(github, call, number):
    return paged(github, call, _of_pull(github.reviews, number)) if github.find_pull(number) else NOT_FOUND


@route("GET", r"/pulls/(\d+)/comments", "pull_requests")
def _list_comments(github, call, number):
    if not github.find_pull(number):
        return NOT_FOUND
    return paged(github, call, github.in_order(call, _of_pull(github.review_comments, number)))


@route("GET", "/pulls/comments", "pull_requests")
def _list_all_comments(github, call):
    return paged(github, call, github.in_order(call, github.review_comments))


@route("POST", r"/pulls/(\d+)/reviews", "pull_requests")
def _create(github, call, number):
    if not (pull := github.find_pull(number)):
        return NOT_FOUND
    asked, comments = call.json, call.json.get("comments", [])
    commit = asked.get("commit_id") or github.head_of(pull)
    for each in comments:
        diff = github.git("diff", f"refs/heads/{pull['base']['ref']}...{commit}", "--", each["path"])
        sign = "-" if each.get("side") == "LEFT" else r"\+"
        hunks = re.findall(rf"(?m)^@@[^@]*? {sign}(\d+)(?:,(\d+))?", diff)
        if not any(int(start) <= each["line"] < int(start) + int(size or 1) for start, size in hunks):
            fault = f"{'Line' if diff else 'Path'} could not be resolved"
            return 422, {"message": "Unprocessable Entity", "errors": [fault]}
    return 200, github.add_review(
        number, asked.get("body", ""), _STATES[asked.get("event")], call.login, comments, commit
    )
