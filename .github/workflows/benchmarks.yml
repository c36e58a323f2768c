# regress gates itself, with the Action as this commit has it.
name: Benchmarks
on:
  push:
    branches: [main]
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
  merge_group:
concurrency: # A push cancels the pull request's older run. A label waits for it, and takes its verdict.
  group: ${{ github.workflow }}-${{ github.event.number || github.sha }}
  cancel-in-progress: ${{ github.event.action == 'synchronize' }}
jobs:
  regress:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write # Comments.
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./ # zizmor: ignore[self-repository] GitHub Enterprise Server and actionlint lack the newer form.
        with:
          setup: pip install .
          baselines: baselines
          save-baseline: false
          measure-compile-time: false
