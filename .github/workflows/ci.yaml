name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /home/runner/.local/bin/micromamba
      - run: rustup toolchain install 1.95.0 --profile minimal --component clippy,rustfmt
      - run: sudo apt-get update -qq
      - run: PATH=/home/runner/.local/bin:$PATH .ci/run
        env:
          RUSTUP_TOOLCHAIN: 1.95.0
