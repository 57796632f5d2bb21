"""The tools of `read: true`, which give the repository's issues, pull requests and checks as pages of fenced text."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, ClassVar, Literal
from urllib.parse import quote, urlencode

from pydantic import Field

from remit.engines.quoting import fence
from remit.engines.tools.github.base import GitHubTool, ItemNumber, LabelNames
from remit.engines.tools.github.pages import TextPages
from remit.engines.tools.offered import ToolError
from remit.model.access.github_rights import READ
from remit.model.github.diffs import number_lines
from remit.model.loose_json import LooseJson
from remit.model.repository import is_branch
from remit.model.request import Request
from remit.model.text.safe_text import make_printable

if TYPE_CHECKING:
    from remit.engines.tools.github.session import GitHubSession

_MOST_API_PAGES = 300
_LOG_TIME = re.compile(r"(?m)^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ")
_LOG_END_CHARS = 6_000


class ReadingTool(GitHubTool):
    """A tool whose result is text from GitHub."""

    page: int = Field(default=1, ge=1, le=10_000, description="Which page of a long result.")

    @abstractmethod
    def read(self, session: "GitHubSession") -> Iterable[str]:
        """Yield the whole result in parts. It is run only as far as the pages that are asked for need."""

    @classmethod
    def is_offered(cls, request: Request) -> bool:
        return READ in request.authority.permissions.github

    def use(self, session: "GitHubSession") -> str:
        key = self.tool_name + self.model_dump_json(exclude={"page"})
        # Taken out, so that pages which fail part way are begun again.
        if not (pages := session.pages.pop(key, None)) or self.page == 1:
            pages = TextPages(make_printable(session.request.mask(part)) for part in self.read(session))
        text, has_more = pages.get_page(self.page)
        session.pages[key] = pages
        if text is None:
            return "There are none." if self.page == 1 else f"There is no page {self.page}."
        more = f"There is more: call again with `page` {self.page + 1}." if has_more else "That is the last page."
        return f"{fence(f'Page {self.page} from GitHub', text)}\n{more}"


class GitHubList(ReadingTool):
    """List issues and pull requests on GitHub, newest first."""

    tool_name: ClassVar[str] = "github_list"

    kind: Literal["issues", "pull_requests", "both"] = "issues"
    state: Literal["open", "closed", "all"] = "open"
    labels: LabelNames = Field(default=[], description="Only those that have all of these.")

    def read(self, session: "GitHubSession") -> Iterator[str]:
        query = urlencode({"state": self.state} | ({"labels": ",".join(self.labels)} if self.labels else {}))
        for item in session.repository.list_all(f"/issues?{query}", most_pages=_MOST_API_PAGES):
            if self.kind in ("both", "pull_requests" if item["pull_request"].value else "issues"):
                yield _describe_item(item)


class GitHubRead(ReadingTool):
    """Read an issue or a pull request on GitHub, with its comments."""

    tool_name: ClassVar[str] = "github_read"

    number: ItemNumber = 0

    def read(self, session: "GitHubSession") -> Iterator[str]:
        number = session.choose_number(self.number)
        yield _describe_item(item := session.fetch(f"/issues/{number}", f"#{number}"))
        if item["pull_request"].value:
            pull = session.fetch(f"/pulls/{number}", f"The pull request #{number}")
            head = f"{pull['head.repo.full_name'].text}:{pull['head.ref'].text}"
            yield f"From {head} at {pull['head.sha'].text}, into {pull['base.ref'].text}"
        yield f"\n{item['body'].text}"
        for comment in session.repository.list_all(f"/issues/{number}/comments"):
            yield f"\n--- Comment {_describe_author(comment)}\n{comment['body'].text}"


class GitHubDiff(ReadingTool):
    """Read a pull request's diff on GitHub. Each line has its number in the new file, or if removed in the old."""

    tool_name: ClassVar[str] = "github_diff"

    number: ItemNumber = 0

    def read(self, session: "GitHubSession") -> Iterator[str]:
        for file in session.fetch_diff(session.choose_number(self.number))[1]:
            former = f" from {name}" if (name := file["previous_filename"].text) else ""
            yield f"\n=== {file['filename'].text} ({file['status'].text}{former})"
            lines = (f"{new or old or '':>5} {line}" for old, new, line in number_lines(file["patch"].text))
            yield "\n".join(lines) or "[GitHub shows no diff: the file is binary, too large, or has the same content.]"


class GitHubReviews(ReadingTool):
    """Read a pull request's reviews on GitHub, and the comments on its lines."""

    tool_name: ClassVar[str] = "github_reviews"

    number: ItemNumber = 0

    def read(self, session: "GitHubSession") -> Iterator[str]:
        number = session.choose_number(self.number)
        for review in session.repository.list_all(f"/pulls/{number}/reviews"):
            if (state := review["state"].text.lower()) != "pending":  # the token's owner has not published it
                yield f"--- Review {_describe_author(review)}: {state}\n{review['body'].text}"
        for comment in session.repository.list_all(f"/pulls/{number}/comments"):
            line = comment["line"].value or f"{comment['original_line'].value or ''} (outdated)"
            yield f"--- On {comment['path'].text}:{line}, {_describe_author(comment)}\n{comment['body'].text}"


class GitHubChecks(ReadingTool):
    """List the checks of a pull request, a branch or a commit on GitHub, with their ids and results."""

    tool_name: ClassVar[str] = "github_checks"

    number: ItemNumber = 0
    ref: str = Field(default="", description="A branch or a commit, in place of `number`.")

    def read(self, session: "GitHubSession") -> Iterator[str]:
        if not (ref := self.ref.strip()):
            number = session.choose_number(self.number)
            ref = session.fetch(f"/pulls/{number}", f"The pull request #{number}")["head.sha"].text
        if not is_branch(ref):
            raise ToolError("The `ref` is not a branch or a commit.")
        commit = f"/commits/{quote(ref, safe='')}"
        for check in session.repository.list_all(f"{commit}/check-runs", "check_runs"):
            yield f"check {check['id'].value}: {_describe_check(check)}"
        for status in session.repository.list_all(f"{commit}/status", "statuses"):
            yield f"status: {status['context'].text}: {status['state'].text}. {status['description'].text}"


class GitHubCheckLog(ReadingTool):
    """Read the report and the log of a check on GitHub. The first page has the end of the log."""

    tool_name: ClassVar[str] = "github_check_log"

    check: int = Field(ge=1, le=2**63, description="Its id, from github_checks.")

    def read(self, session: "GitHubSession") -> Iterator[str]:
        from remit.repository.github.logs import download_job_log

        yield _describe_check(check := session.fetch(f"/check-runs/{self.check}", f"The check {self.check}"))
        yield from filter(None, (check["output.summary"].text, check["output.text"].text))
        if check["app.slug"].text != "github-actions":
            yield "[Its log is not kept on GitHub.]"
            return
        log = session.request.mask(_LOG_TIME.sub("", download_job_log(session.repository, self.check)))
        if len(log) > _LOG_END_CHARS:
            # What follows the last error is only the job's clearing up.
            end = min(len(log), log.rfind("##[error]") + 500) if "##[error]" in log else len(log)
            yield f"--- Where the log ends, or has its last error\n{log[max(0, end - _LOG_END_CHARS) : end]}"
        yield f"--- The log\n{log}"


READING_TOOLS = (GitHubList, GitHubRead, GitHubDiff, GitHubReviews, GitHubChecks, GitHubCheckLog)


def _describe_item(item: LooseJson) -> str:
    kind = "pull request" if item["pull_request"].value else "issue"
    state = "merged" if item["pull_request.merged_at"].value else item["state"].text
    labels = ", ".join(label["name"].text for label in item["labels"].objects) or "none"
    facts = f"{state} {'draft ' * bool(item['draft'].value)}{kind} {_describe_author(item)}"
    counts = f"updated {item['updated_at'].text[:10]}; comments: {item['comments'].value}; labels: {labels}"
    return f"#{item['number'].value} {item['title'].text} [{facts}; {counts}]"


def _describe_author(record: LooseJson) -> str:
    role, day = record["author_association"].text.lower(), (record["submitted_at"].text or record["created_at"].text)
    return f"by {record['user.login'].text}{f' ({role})' if role not in ('', 'none') else ''} on {day[:10]}"


def _describe_check(check: LooseJson) -> str:
    return f"{check['name'].text}: {check['conclusion'].text or check['status'].text}. {check['output.title'].text}"
