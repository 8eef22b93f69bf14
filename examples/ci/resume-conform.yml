# Gates LangGraph's newest release on a baseline, over two jobs. Copy it to .github/workflows/.
# It expects a copy of resume-conform in ./resume-conform, as a submodule or a checkout step.
name: Resume conformance

on:
  pull_request:
  schedule:
    - cron: "17 5 * * 1"

permissions:
  contents: read

jobs:
  shard:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v7
        with:
          submodules: true
      - uses: ./resume-conform
        with:
          frameworks: langgraph@latest
          baseline: resume-baseline.toml
          shard: ${{ matrix.shard }}/2
          out: shard-${{ matrix.shard }}
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.shard }}
          path: shard-${{ matrix.shard }}

  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          submodules: true
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
      - run: pipx install ./resume-conform
      - run: resume-conform merge shard-* --out run --baseline resume-baseline.toml
      - if: always()
        run: resume-conform report run --format html --out report.html
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: report
          path: report.html
