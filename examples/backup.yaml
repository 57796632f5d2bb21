# A nightly backup that counts as done only if it can be read back.
tasks:
  backup:
    schedule: daily at 2:30
    workspace: /srv/shop
    shell: |
      tar -czf /var/backups/shop/new.tar.gz data
      mv /var/backups/shop/new.tar.gz "/var/backups/shop/${REMIT_DUE_AT%%T*}.tar.gz"
    verify: tar -xzOf "/var/backups/shop/${REMIT_DUE_AT%%T*}.tar.gz" data/orders.csv | grep -c .
    permissions: {write: [/var/backups/shop]}
    timeout: 2h
    idempotent: true
    retries: 2
    retry_delay: 15m
    expect_success_within: 26h
    notify: {to: [ops]}
