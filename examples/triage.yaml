# An agent reads each issue that is labeled as a bug, beside the code. For the address: remit webhook triage
tasks:
  triage:
    github:
      events: [issue.labeled]
      labels: [bug]
    prompt: Find the code that this issue is about. Say what the likely cause is, and what the report leaves out.
    model: anthropic:claude-sonnet-5-5
    # Anyone may have written the issue, so the agent can only read.
    permissions: {tools: [read_file, list_files, search]}
    budget: {run: 0.25, day: 3}
    notify: {to: [ops]}
