# A morning briefing. An agent reads a web page and sends you what is new.
# It needs a model's key: remit secret set ANTHROPIC_API_KEY
tasks:
  briefing:
    schedule: daily at 7:30
    # CHANGE the page here and its host below.
    prompt: |
      Fetch https://shop.example/news and brief me in five bullet points at most.
      Leave out what your last briefings have covered.
    model: anthropic:claude-sonnet-5-5
    permissions:
      tools: [fetch]  # It has no shell, and cannot read your files.
      network: [shop.example]  # CHANGE: the only host that it can reach.
    budget: {run: 0.25}  # In dollars. A run is stopped before it can cost more.
    notify: {when: report}  # What it has to say goes to your default channel, as well as to the inbox.
    retries: 2
    retry_delay: 5m
    # You are alerted if a briefing does not come.
    expect_success_within: 26h
