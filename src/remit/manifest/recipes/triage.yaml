# Issue triage. An agent reads each new GitHub issue beside the code, labels it and comments once.
# It needs two secrets: remit secret set ANTHROPIC_API_KEY, and remit secret set GITHUB_TOKEN
tasks:
  triage:
    # Remit polls GitHub for these, so this machine needs no public address.
    github: {events: [issue.opened]}
    repository: github:acme/shop  # CHANGE
    prompt: Look for duplicates of this issue and for its cause in the code. Label it, and comment with what you found.
    model: anthropic:claude-sonnet-5-5
    permissions:
      # Anyone may have written the issue. Whatever it says, a run can do only this, and only to that issue.
      github: {read: true, comment: 1, labels: [bug, question, duplicate]}
    budget: {run: 0.50, day: 5}
