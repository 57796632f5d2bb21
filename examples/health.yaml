# A check fails, an agent diagnoses, a person allows the fix, and the team hears about it.
# It needs the shop's admin token: remit secret set SHOP_TOKEN
defaults:
  notify: {to: [ops]}
tasks:
  health:
    schedule: every 5m
    shell: curl -fsS https://shop.example/health
    permissions: {network: [shop.example]}
    timeout: 1m
  diagnose:
    after: {task: health, on: failure}
    prompt: Find the cause in /var/log/shop. Begin your summary with RESTART if a restart would fix it.
    model: anthropic:claude-sonnet-5-5
    permissions: {read: [/var/log/shop]}
    budget: {run: 0.50, day: 3}
    idempotent: true   # it only reads, so it may be tried again if it is cut off
    retries: 1
    retry_delay: 10s
  restart:
    after: {task: diagnose, on: success, matches: ^RESTART}
    approval: required
    shell: 'curl -fsS -X POST -H "Authorization: Bearer $SHOP_TOKEN" https://shop.example/admin/restart'
    permissions: {network: [shop.example], secrets: [SHOP_TOKEN]}
    notify: {when: always}
