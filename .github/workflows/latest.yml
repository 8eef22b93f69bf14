# Fails when a framework's newest release departs from its committed baseline. Read the job's
# summary, bring the adapter's default release up to date, and run `nox -s publish`.
name: Latest releases

on:
  schedule:
    - cron: "23 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  latest:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        framework:
          - langgraph
          - crewai
          - llamaindex
          - autogen
          - agent-framework
          - dbos
          - google-adk
          - openai-agents
          # pydantic-graph is left out: no release from 2.0 on can resume at all.
    steps:
      - uses: actions/checkout@v4
      - uses: ./
        with:
          frameworks: ${{ matrix.framework }}@latest
          baseline: baselines/${{ matrix.framework }}.toml
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.framework }}
          path: resume-conform-run
