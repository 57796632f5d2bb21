# A briefing each morning, sent to the team word for word. You hear of it if one does not come.
tasks:
  briefing:
    schedule: daily at 7:30
    prompt: |
      Fetch https://shop.example/news and brief the team in five bullet points at most.
      Leave out what your last briefings have covered.
    model: anthropic:claude-sonnet-5-5
    permissions: {tools: [fetch], network: [shop.example]}
    budget: {run: 0.25}
    retries: 2
    retry_delay: 5m
    expect_success_within: 26h
    notify: {to: [ops]}
