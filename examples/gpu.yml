# A self-hosted GPU runner. A Docker action gets no GPU, so this uses the composite action.
name: GPU benchmarks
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
    # A fork's code must not run on your machine. Also require approval for forks in the repository's settings.
    if: github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, linux, gpu]
    permissions:
      contents: write # Stores baselines.
      pull-requests: write # Comments.
      issues: write # Tells of a regression that no pull request brought.
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # Dependencies only: each side imports the project from its own tree.
      - run: python -m pip install torch
      - uses: OWNER/regress/host@v0
        with:
          comment-key: gpu
          budget: 30m
