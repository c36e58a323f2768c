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
      contents: write # Stores baselines on the branch regress-baselines.
      pull-requests: write # Comments.
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: OWNER/regress@v0
        with:
          setup: pip install torch .
