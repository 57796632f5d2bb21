# A nightly fix. An agent mends one fault each night, and keeps one pull request up to date.
# It needs two secrets: remit secret set ANTHROPIC_API_KEY, and remit secret set GITHUB_TOKEN
tasks:
  nightly-fix:
    schedule: daily at 2:00
    # A comment on its pull request, by someone who can push, continues the conversation.
    github: {events: [reply]}
    repository: github:acme/shop  # CHANGE
    # For a coding agent in place of Remit's own, add: agent: claude-code
    prompt: Fix one of the faults that are listed in TODO.txt, and commit the fix. Deal with any review first.
    model: anthropic:claude-sonnet-5-5
    # If this fails, the agent is shown the output and tries again. Only work that passes is pushed.
    verify: make test  # CHANGE
    permissions:
      pull_request: true  # Remit pushes and opens it. The agent never has the token.
    budget: {run: 2}
