# regress gates itself, with the Action as this commit has it.
name: Benchmarks
on:
  push:
    branches: [main]
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
concurrency: # A newer run of a pull request cancels the older, unless an unrelated label started it.
  group: >-
    ${{ github.workflow }}-${{ github.event.label && github.event.label.name != 'regress-accept' && github.run_id
    || github.event.pull_request.number || github.sha }}
  cancel-in-progress: true
jobs:
  regress:
    # An unrelated label skips the job. A skipped check counts as passed, so it gets another name.
    name: ${{ github.event.label && github.event.label.name != 'regress-accept' && 'unrelated label' || 'regress' }}
    if: ${{ !github.event.label || github.event.label.name == 'regress-accept' }}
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
