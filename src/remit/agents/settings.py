"""An agent under [agents.NAME] in the config."""

from remit.validation import Section


class AgentSettings(Section):
    pass
