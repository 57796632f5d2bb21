# A monitor that calls the model only when there is a new item, and reports each item once.
tasks:
  monitor:
    schedule: every 10m
    precheck: |
      curl -fsS https://shop.example/reviews.txt > "$TMPDIR/reviews" || exit 2
      touch "$REMIT_NOTES/seen"
      grep -vxFf "$REMIT_NOTES/seen" "$TMPDIR/reviews"
    prompt: These are new customer reviews. Summarise any complaints. If there are none, there is nothing to report.
    model: anthropic:claude-haiku-4-5
    # This runs only after a success, so an item is not marked as seen until it has been dealt with.
    verify: cp "$TMPDIR/reviews" "$REMIT_NOTES/seen"
    permissions: {tools: [], network: [shop.example]}
    budget: {run: 0.05}
    notify: {to: [ops]}
