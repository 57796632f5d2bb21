# Pull request review. An agent reviews each pull request, and the review is posted once you have read it.
# It needs two secrets: remit secret set ANTHROPIC_API_KEY, and remit secret set GITHUB_TOKEN
tasks:
  review:
    # With `forks`, strangers' pull requests count too. Their code runs with no secrets and no network.
    github: {events: [pull_request], forks: true}
    repository: github:acme/shop  # CHANGE
    prompt: Review this pull request. Comment on the lines that have a fault, and say why any check failed.
    model: anthropic:claude-sonnet-5-5
    permissions:
      # It can never approve. Without `confirm`, its review is posted at once.
      github: {read: true, review: comment, confirm: true}
    budget: {run: 1, day: 10}
