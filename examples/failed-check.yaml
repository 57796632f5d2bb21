# When a check fails, an agent proposes a fix in a pull request into that branch.
tasks:
  fix-check:
    github: {events: [check.failed]}
    repository: {source: "github:acme/shop", event_branch: true}
    # With tests that pass here, the failure lies elsewhere, and no model is called.
    precheck: "! make test"
    prompt: The tests fail on this branch. Fix the cause without weakening any test, and commit the fix.
    model: anthropic:claude-sonnet-5-5
    verify: make test
    permissions: {pull_request: true}
    budget: {run: 2, day: 10}
    notify: {to: [ops]}
