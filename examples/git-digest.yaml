# A digest of this repository's history. It can read the repository, and nothing else of yours.
tasks:
  git-digest:
    description: What has been happening in this repository
    schedule: every 5s   # so that you see it fire at once; for real use, try "weekdays at 9am"
    workspace: ..
    timeout: 1m
    shell: |
      {
        echo "# $(git rev-list --count HEAD) commits, the latest on $(git log -1 --format=%cs)"
        printf '\n## Latest\n\n'
        git log -8 --format='- %h %s'
        printf '\n## Changed most often, in the last 200\n\n'
        git log -200 --name-only --format= | sort | uniq -c | sort -rn | head -5
      } > "$REMIT_ARTIFACTS/digest.md"
      git log -1 --format='Digested the history up to %h.'
