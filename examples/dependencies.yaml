# Each night, a draft pull request with newer dependencies, if there are any and the tests still pass. No model is used.
tasks:
  dependencies:
    description: Update the dependencies
    schedule: daily at 3:00
    repository: github:acme/shop
    shell: |
      make update
      git diff --quiet || git commit -qam "Update the dependencies"
    verify: make test
    # The hosts that `make update` downloads from.
    permissions: {network: [packages.example], pull_request: true}
    notify: {to: [ops]}
