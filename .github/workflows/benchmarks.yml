# regress gates itself, with the Action as this commit has it.
name: Benchmarks
on:
  push:
    branches: [main]
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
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
