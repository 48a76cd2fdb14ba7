# What .ci/run checks, on Linux and macOS, except for the tests that need a live model.
name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: pyproject.toml
      - run: scripts/lint

  test:
    name: test (${{ matrix.os }}, Python ${{ matrix.python }})
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15]
        python: ["3.11", "3.13"]
    env:
      # Without a sandbox or a test runner, their tests skip. Here that must be a failure.
      PILOTHOUSE_TEST_REQUIRE: "1"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: pyproject.toml

      - name: Install the programs that the tests use (Linux)
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq bubblewrap dbus git-lfs gnome-keyring procps ripgrep util-linux
      # Ubuntu 24.04 denies user namespaces to a program with no AppArmor profile, and bubblewrap
      # needs them. The runner is thrown away after the job, so the limit is simply lifted.
      - name: Allow user namespaces
        if: runner.os == 'Linux'
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      # The sandbox on macOS is sandbox-exec, which comes with the system.
      - name: Install the programs that the tests use (macOS)
        if: runner.os == 'macOS'
        run: brew install git-lfs gnupg ripgrep

      # The tests read the output of real test runners. Both images come with cargo.
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          cache: false
      - uses: actions/setup-node@v5
        with:
          node-version: "24"
      - name: Install the npm packages that the tests use
        run: scripts/toolchains

      - name: Run the tests
        run: scripts/test -n 4 --dist worksteal -m "not live"
      - name: Install from a wheel and from git, and use each
        run: .venv/bin/python .ci/check_install.py
