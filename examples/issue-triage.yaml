# An agent reads each new issue beside today's code and its history.
tasks:
  issue-triage:
    github: {events: [issue.opened]}
    repository: github:acme/shop
    prompt: Try to reproduce this issue. Say where the cause is, which commit made it, and what the report leaves out.
    model: anthropic:claude-sonnet-5-5
    # Anyone may have written the issue. The agent has its clone, and no network, secret or pull request.
    budget: {run: 0.50, day: 5}
    notify: {to: [ops]}
