"""Gives an attempt its input, in the file $REMIT_INPUT: its parent's output, its event, or its precheck's output."""

from remit.engines.port import AttemptContext, Input
from remit.model.limits import PROMPT_INPUT_CHARS
from remit.model.outcome import AttemptEnded, Reason
from remit.runfiles.transcript import TranscriptReader, read_output, read_output_file
from remit.runner.job import Job


def provide_trigger_input(job: Job, context: AttemptContext) -> None:
    """Give the attempt the output of the run that it follows, or the event that fired it, if it has either.

    A reply gets the input that its conversation began with, and the artifacts that it has made.
    """
    if parent := job.request.parent:
        output = read_output_file(job.home.transcript(parent.run_id), parent.summary)
        provide_input(context, output.encode(errors="replace"), "parent")
    if job.request.has_event:
        _provide_event(job, context)
    if reply := job.request.reply:
        from remit.runner.earlier_artifacts import restore_artifacts

        restore_artifacts(reply, job.home, context.scratch.artifacts)
        if job.request.definition.precheck:
            first = TranscriptReader(job.home.transcript(job.request.first_run_id))
            provide_input(context, read_output(first, None, kind="precheck").encode(errors="replace"), "precheck")


def provide_first_event(job: Job, context: AttemptContext) -> tuple[str, ...]:
    """Put the event that began the run's chain in the file $REMIT_EVENT, and return what an agent is told of it."""
    request = job.request
    if not request.event:
        return ()
    from remit.engines.quoting import fence, quote_comment
    from remit.model.github.comments import read_comment
    from remit.model.github.payloads import parse_payload
    from remit.model.github.summary import summarise_payload
    from remit.runfiles.events import read_event

    if (body := read_event(job.home.event(request.event.run_id))) is None:
        if request.reply:
            return ()
        raise AttemptEnded(Reason.INTERNAL_ERROR, "The file that held its chain's event is gone from Remit's home.")
    provide_file(context, "REMIT_EVENT", body)
    if not request.definition.is_agent:
        return ()
    if request.has_event:
        comment = read_comment(parse_payload(body)) if request.trigger == "github" and not request.reply else None
        return (quote_comment(comment.author, comment.text),) if comment else ()
    is_from_github = request.event.trigger == "github"
    text = summarise_payload(parse_payload(body)) if is_from_github else body.decode(errors="replace")
    what = "the event from GitHub" if is_from_github else "the webhook's body"
    return (fence(f"From {what} that began this chain, all of which is in $REMIT_EVENT", text[:PROMPT_INPUT_CHARS]),)


def provide_file(context: AttemptContext, variable: str, content: bytes) -> None:
    """Write a file for the attempt, and name it in an environment variable."""
    import tempfile

    # The run cannot have prepared this file: it has a random name, in a folder that cannot be replaced.
    with tempfile.NamedTemporaryFile(prefix="input-", dir=context.scratch.root, delete=False) as file:
        file.write(content)
    context.environment[variable] = file.name


def provide_input(context: AttemptContext, content: bytes, source: str) -> None:
    """Make `content` the attempt's input, unless it is empty and would take the place of another."""
    if content or not context.input:
        start = content[: 4 * PROMPT_INPUT_CHARS].decode(errors="replace")[:PROMPT_INPUT_CHARS]
        context.input = Input(source, start, is_whole=len(start.encode()) >= len(content))
        provide_file(context, "REMIT_INPUT", content)


def _provide_event(job: Job, context: AttemptContext) -> None:
    """Give the attempt its own copy of the event, so that it does not see what an earlier attempt did to it."""
    from remit.model.github.payloads import parse_payload
    from remit.model.github.summary import summarise_payload
    from remit.runfiles.events import read_event

    request = job.request
    if (body := read_event(job.home.event(request.first_run_id))) is None:
        if request.reply:  # retention keeps only so many, and the conversation has what the agent made of it
            return
        raise AttemptEnded(Reason.INTERNAL_ERROR, "The file that held its event is gone from Remit's home.")
    provide_input(context, body, request.first_trigger)
    if request.first_trigger == "github" and request.definition.is_agent:
        context.input = Input("github", summarise_payload(parse_payload(body))[:PROMPT_INPUT_CHARS], is_whole=False)
