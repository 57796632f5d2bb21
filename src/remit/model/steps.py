"""What a task will do, step by step, as every review shows it."""

from remit.model.definition import AgentWork, Definition, ShellWork


def steps_of(definition: Definition) -> list[tuple[str, str]]:
    """Each step's heading, and its exact command or prompt."""
    steps = {
        "First checks whether there is anything to do": definition.precheck,
        "Runs": definition.work,
        "Then verifies": definition.verify,
    }
    return [_step(purpose, work) for purpose, work in steps.items() if work]


def _step(purpose: str, work: ShellWork | AgentWork) -> tuple[str, str]:
    if isinstance(work, AgentWork):
        return f"Asks the {work.agent} agent, on {work.model_in_words}", work.prompt
    return f"{purpose}, with {'/bin/sh -ec' if isinstance(work.command, str) else 'no shell'}", work.text
