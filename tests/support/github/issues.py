"""Issues, comments and labels on the fake GitHub. As on the real one, a pull request is an issue too."""

from itertools import count

from tests.support.github.routes import NOT_FOUND, helper, invalid, now, paged, route, setup

_EITHER = "issues pull_requests"
_MOST_CHARS = 65_536
_TOO_LONG = invalid(f"Body is too long (maximum is {_MOST_CHARS} characters)")


@setup
def _start(github):
    github.issues, github.comments, github.issue_events, github.ids = [], [], [], count(1001)
    github.labels = ["bug", "documentation", "duplicate", "enhancement", "question"]


@helper
def user(github, login):
    return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


@helper
def new_record(github, by):
    """What an issue, a comment and a review all have."""
    association = "COLLABORATOR" if github.collaborators.get(by, "none") != "none" else "NONE"
    times = {"created_at": now(), "updated_at": now()}
    return {"id": next(github.ids), "user": github.user(by), "author_association": association} | times


@helper
def new_item(github, kind, by, **keys):
    """What an issue and a pull request both have. They are numbered together."""
    number = len(github.issues) + len(github.pulls) + 1
    item = {"number": number, "state": "open", "title": "", "body": None, "labels": [], "locked": False}
    return github.new_record(by) | item | {"html_url": f"{github.url}/{github.name}/{kind}/{number}"} | keys


@helper
def add_issue(github, title, body=None, by="stranger", **keys):
    github.issues.append(issue := github.new_item("issues", by, title=title, body=body, **keys))
    return issue


@helper
def find_item(github, number):
    return next((each for each in (*github.issues, *github.pulls) if each["number"] == number), None)


@helper
def add_comment(github, number, body, by="stranger"):
    item, comment = github.find_item(number), github.new_record(by)
    comment["html_url"] = f"{item['html_url']}#issuecomment-{comment['id']}"
    comment |= {"body": body, "issue_url": f"{github.api}/repos/{github.name}/issues/{number}"}
    item["updated_at"] = now()
    github.comments.append(comment)
    return comment


@helper
def comments_on(github, number):
    return [each for each in github.comments if each["issue_url"].endswith(f"/{number}")]


@helper
def add_issue_event(github, number, event, by, **keys):
    github.find_item(number)["updated_at"] = now()
    made = {"id": next(github.ids), "event": event, "actor": github.user(by), "created_at": now()}
    github.issue_events.append(made | {"issue": github.as_issue(github.find_item(number))} | keys)


@helper
def add_label(github, number, name, by="anna"):
    if {"name": name} not in (labels := github.find_item(number)["labels"]):
        labels.append({"name": name})
        github.add_issue_event(number, "labeled", by, label={"name": name})


@helper
def set_state(github, number, state, by="anna", reason=None):
    if (item := github.find_item(number))["state"] != state:
        item |= {"state": state, "state_reason": reason, "closed_at": now() if state == "closed" else None}
        github.add_issue_event(number, "closed" if state == "closed" else "reopened", by)


@helper
def as_issue(github, item):
    shown = {key: value for key, value in item.items() if key not in ("head", "base")}
    link = {"html_url": item["html_url"], "merged_at": item.get("merged_at")}
    return (
        shown
        | {"comments": len(github.comments_on(item["number"]))}
        | ({"pull_request": link} if "head" in item else {})
    )


@helper
def in_order(github, call, found, default="asc"):
    """Apply a list's `since`, `sort` and `direction`."""
    key = f"{call.query.get('sort', 'created')}_at"
    found = [each for each in found if each["updated_at"] >= call.query.get("since", "")]
    return sorted(
        found, key=lambda each: (each[key], each["id"]), reverse=call.query.get("direction", default) == "desc"
    )


@route("GET", "/issues", "issues")
def _list(github, call):
    labels = set(filter(None, call.query.get("labels", "").split(",")))
    found = [
        github.as_issue(each)
        for each in (*github.issues, *github.pulls)
        if call.query.get("state", "open") in ("all", each["state"])
        and labels <= {label["name"] for label in each["labels"]}
    ]
    return paged(github, call, github.in_order(call, found, "desc"))


@route("POST", "/issues", "issues")
def _create(github, call):
    if not call.json.get("title") or len(call.json["title"]) > 256:
        return invalid("title is missing or too long")
    if len(call.json.get("body") or "") > _MOST_CHARS:
        return _TOO_LONG
    issue = github.add_issue(call.json["title"], call.json.get("body"), call.login)
    for name in call.json.get("labels", ()):
        github.add_label(issue["number"], name, call.login)
    return 201, issue


@route("GET", r"/issues/(\d+)", _EITHER)
def _get(github, call, number):
    return (200, github.as_issue(item)) if (item := github.find_item(number)) else NOT_FOUND


@route("PATCH", r"/issues/(\d+)", _EITHER)
def _update(github, call, number):
    if github.find_item(number) and "state" in call.json:
        github.set_state(number, call.json["state"], call.login, call.json.get("state_reason"))
    return _get(github, call, number)


@route("GET", "/issues/comments", _EITHER)
def _list_all_comments(github, call):
    return paged(github, call, github.in_order(call, github.comments))


@route("GET", r"/issues/(\d+)/comments", _EITHER)
def _list_comments(github, call, number):
    if not github.find_item(number):
        return NOT_FOUND
    return paged(github, call, github.in_order(call, github.comments_on(number)))


@route("POST", r"/issues/(\d+)/comments", _EITHER)
def _comment(github, call, number):
    if not (item := github.find_item(number)):
        return NOT_FOUND
    if item["locked"]:
        return 403, {"message": "Unable to create comment because issue is locked."}
    if len(call.json["body"]) > _MOST_CHARS:
        return _TOO_LONG
    return 201, github.add_comment(number, call.json["body"], call.login)


@route("GET", r"/issues/(\d+)/events", _EITHER)
def _list_events(github, call, number):
    found = [each for each in github.issue_events if each["issue"]["number"] == number]
    return paged(github, call, [{key: value for key, value in each.items() if key != "issue"} for each in found])


@route("GET", "/labels", _EITHER)
def _list_labels(github, call):
    return paged(github, call, [{"name": name} for name in github.labels])


@route("POST", r"/issues/(\d+)/labels", _EITHER)
def _label(github, call, number):
    if not (item := github.find_item(number)):
        return NOT_FOUND
    for asked in call.json["labels"]:
        if not (name := next((each for each in github.labels if each.lower() == asked.lower()), None)):
            github.labels.append(name := asked)  # GitHub creates a label that it does not have
        github.add_label(number, name, call.login)
    return 200, item["labels"]
