"""What review says of a task whose scripts have pipelines."""

from remit.control.offer import Offer
from remit.engines.pipelines import has_pipeline
from remit.model.definition import Definition, ShellWork


def policies(offer: Offer) -> dict[str, str]:
    if not (shell := offer.authority.pipeline_shell) or not _has_pipeline(offer.task.definition):
        return {}
    return {
        "pipelines": f"run by {shell[0]}; any stage that fails makes the pipeline fail, unless it only lost its reader"
    }


def warnings(offer: Offer) -> list[str]:
    if offer.authority.pipeline_shell or not _has_pipeline(offer.task.definition):
        return []
    return [
        "Only the last stage of a pipeline counts, so the run may succeed though an earlier one failed: this grant has "
        "no shell with `pipefail`. Approve it where bash is installed, or have each stage write to a file."
    ]


def _has_pipeline(definition: Definition) -> bool:
    steps = (definition.precheck, definition.work, definition.verify)
    return any(has_pipeline(each) for each in steps if isinstance(each, ShellWork))
