# Runs every check. `.ci/run` expects to be root on Debian, so the job runs in a container.
name: Checks

on:
  push:
  pull_request:

permissions:
  contents: read

concurrency:
  group: checks-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    container:
      image: python:3.11-bookworm
      # The tests kill processes, and an init process must reap the orphans.
      options: --init
    steps:
      - uses: actions/checkout@v7
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
          condarc: "channels: [conda-forge]"
      - run: .ci/run
