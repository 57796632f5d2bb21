# An agent reads this repository's history and says what matters. It uses your default model: set REMIT_MODEL.
tasks:
  git-briefing:
    description: A briefing on recent work
    schedule: weekdays at 9am
    workspace: ..
    prompt: |
      Run `git log -20 --stat` and brief a teammate who has been away.
      In five bullet points at most, say what changed and what deserves a closer look.
    permissions:
      tools: [shell, read_file]
    budget: {run: 0.25, tokens: 200000}
    timeout: 5m
