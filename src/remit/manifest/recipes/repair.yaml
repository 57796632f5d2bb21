# A check with a repair. When a site is down, an agent finds the cause, and a restart waits for you to allow it.
# It needs two secrets: remit secret set ANTHROPIC_API_KEY, and remit secret set SHOP_TOKEN
tasks:
  health:
    schedule: every 5m
    shell: curl -fsS https://shop.example/health  # CHANGE
    permissions:
      network: [shop.example]  # CHANGE
    timeout: 1m
  diagnose:
    # This runs once for each outage, and not for each failed check.
    after: {task: health, on: failure}
    prompt: Find the cause in the logs in /var/log/shop. Begin your summary with RESTART if a restart would fix it.
    model: anthropic:claude-sonnet-5-5
    permissions:
      read: [/var/log/shop]  # CHANGE, and in the prompt too.
    budget: {run: 0.50, day: 3}
    notify: {when: report}
    idempotent: true  # It only reads, so it may be tried again if it is cut off.
    retries: 1
    retry_delay: 10s
  restart:
    after: {task: diagnose, on: success, matches: ^RESTART}
    approval: required  # You see the diagnosis, and allow or reject this run.
    shell: 'curl -fsS -X POST -H "Authorization: Bearer $SHOP_TOKEN" https://shop.example/admin/restart'  # CHANGE
    permissions:
      # $SHOP_TOKEN holds a placeholder. Remit puts in the real token, only on the way to this host.
      credentials: {SHOP_TOKEN: shop.example}  # CHANGE
    notify: {when: always}
