# Runs the tests of confinement on the systems that .ci/run, which needs Debian, cannot try.
name: Confinement

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ubuntu:
    name: Ubuntu, ${{ matrix.system }}
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        include:
          # AppArmor keeps bubblewrap from making a user namespace, so Remit uses Landlock alone. With CI unset, the
          # tests that need namespaces are skipped.
          - {system: stock, ci: "", leave-out: "postgres or bubblewrap or srt"}
          - {system: with user namespaces, ci: "true", leave-out: postgres}
    steps:
      - uses: actions/checkout@v6
        with: {persist-credentials: false}
      - if: matrix.system != 'stock'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: sudo tests/install-packages
      - run: make agents .venv/.installed-dev PYTHON=/usr/bin/python3
      - name: Check that a sandbox works, so that no skip can hide its absence
        run: .venv/bin/python -c 'from remit.sandbox.choose import choose_sandbox; print(choose_sandbox("auto").name)'
      - name: Confinement and differential suites
        env:
          MUST_NOT_SKIP: ${{ matrix.ci }}
          LEAVE_OUT: ${{ matrix.leave-out }}
        run: >-
          CI=$MUST_NOT_SKIP make test ARGS="-k 'not ($LEAVE_OUT)' tests/sandbox tests/runner tests/differential
          tests/journeys/test_confinement.py tests/journeys/test_grants_hold.py tests/journeys/test_undo.py"

  macos:
    name: macOS
    runs-on: macos-15
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v6
        with: {persist-credentials: false}
      - uses: actions/setup-python@v6
        with: {python-version: "3.13"}
      - uses: actions/setup-node@v6
        with: {node-version: 22}
      - run: brew install ripgrep
      - run: make agents .venv/.installed-dev
      - name: Check that srt holds a test command
        run: >-
          PATH=$PWD/.venv/agents/bin:$PATH
          .venv/bin/python -c 'from remit.sandbox.choose import choose_sandbox; print(choose_sandbox("auto").name)'
      # With CI unset, the tests that need a program of Linux's are skipped.
      - name: Confinement suite, with the real coding agents
        env:
          ABOUT_LINUX: >-
            other_systems or relays or entries_in_proc or too_many_entries or failed_set_up or foreign_system_call
            or no_privileges or look_for_a_process or dump_over_a_socket or shared_memory or leaves_other_children
        run: >-
          CI='' make test ARGS="-k 'srt and not (postgres or $ABOUT_LINUX)' --ignore tests/sandbox/linux
          --ignore tests/sandbox/learning tests/sandbox tests/journeys/test_confinement.py"
      - name: Differential suite
        if: ${{ !cancelled() }}
        env: {REMIT_TEST_SANDBOXES: srt}
        run: CI='' make test ARGS="tests/differential/test_jobs.py tests/differential/test_generated.py"

  container:
    name: Example container
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
        with: {persist-credentials: false}
      - run: docker build --file examples/Containerfile --tag remit .
      - name: Serve, and run a confined task
        run: |
          docker run --detach --name remit --init --publish 127.0.0.1:7420:7420 --volume remit:/home/remit remit
          curl --fail --retry 30 --retry-all-errors --retry-delay 1 http://127.0.0.1:7420/healthz
          docker exec remit remit add hello --schedule @daily --shell 'echo hello'
          docker exec remit remit approve hello --yes
          docker exec remit remit run hello
