tasks:
  flaky-test:
    schedule: daily at 2:00
    repository: github:acme/shop
    agent: claude-code
    model: anthropic:claude-sonnet-5-5
    prompt: Find the test that fails only now and then. Fix its cause, and commit the fix.
    permissions: {pull_request: true}
    budget: {run: 2}
