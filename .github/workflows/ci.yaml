name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
      # The runner has Chromium, and .ci/run could install valgrind only as root.
      - name: Install valgrind and Rust
        run: |
          sudo apt-get update -qq
          sudo apt-get install -qq --yes --no-install-recommends valgrind
          rustup toolchain install
      - run: PATH="$PATH:$RUNNER_TEMP/bin" .ci/run
