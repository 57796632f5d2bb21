# A monitor. It looks at a page every ten minutes, and calls the model only when the page has new lines.
# It needs a model's key: remit secret set ANTHROPIC_API_KEY
tasks:
  monitor:
    schedule: every 10m
    # This prints the new lines, which the agent is given. If there are none, the run is skipped at no cost.
    # CHANGE the page here and its host below.
    precheck: |
      curl -fsS https://shop.example/reviews.txt > "$TMPDIR/page" || exit 2
      touch "$REMIT_NOTES/seen"
      grep -vxFf "$REMIT_NOTES/seen" "$TMPDIR/page"
    prompt: These are new customer reviews. Summarise any complaints. If there are none, there is nothing to report.
    model: anthropic:claude-haiku-4-5
    # This runs only after a success, so a line is not marked as seen until it has been dealt with.
    verify: cp "$TMPDIR/page" "$REMIT_NOTES/seen"
    permissions:
      tools: []  # The agent only reads the lines that it is given.
      network: [shop.example]  # CHANGE
    budget: {run: 0.05}
    notify: {when: report}  # What it has to say goes to your default channel, as well as to the inbox.
