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
      contents: write # Stores baselines on the branch regress-baselines.
      pull-requests: write # Comments.
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: OWNER/regress@v0
        with:
          setup: pip install torch --index-url https://download.pytorch.org/whl/cpu && pip install .
          measure-memory: true
