# A nightly backup. It archives a folder, and counts as done only if the archive can be read back.
tasks:
  backup:
    schedule: daily at 2:30
    # It starts in the manifest's folder, which it may read. To archive another, set `workspace`.
    shell: tar -czf "backups/$(date +%F).tar.gz" --exclude=./backups .
    # The run has succeeded only if this command does too.
    verify: tar -tzf "backups/$(date +%F).tar.gz" > /dev/null
    permissions:
      write: [backups/]  # It can change nothing else, and has no network.
    # You are alerted if a day passes with no good backup, whatever the cause.
    expect_success_within: 26h
