# Keeps pip's downloads between jobs. Pull requests start from the default branch's cache.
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
      contents: write # Stores baselines on the branch regress-baselines.
      pull-requests: write # Comments.
      issues: write # Tells of a regression that no pull request brought.
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/cache@v5
        with:
          path: ${{ runner.temp }}/pip-cache
          key: regress-pip-${{ hashFiles('pyproject.toml', 'requirements*.txt') }}
          restore-keys: regress-pip-
      - uses: OWNER/regress@v0
        env:
          PIP_CACHE_DIR: ${{ runner.temp }}/pip-cache
        with:
          setup: pip install torch --index-url https://download.pytorch.org/whl/cpu && pip install .
