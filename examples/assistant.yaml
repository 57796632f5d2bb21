# An assistant that looks in every half hour, and speaks only when there is something to say.
# On a laptop it often misses a slot. A stale one is not made up, and only a third miss or failure in a row alerts.
tasks:
  assistant:
    schedule: every 30m
    workspace: ~/assistant
    prompt: |
      Read checklist.md. If an item needs me now, say which and why.
      Otherwise there is nothing to report. Do not repeat your last summaries.
    model: anthropic:claude-haiku-4-5
    permissions: {tools: [read_file, list_files]}
    grace: 5m
    budget: {run: 0.05, day: 1}
    notify: {to: [ops], after: 3}
