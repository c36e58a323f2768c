# A fork's token cannot comment, so this leaves the report for forks-comment.yml.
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
      contents: write # Stores baselines.
      pull-requests: write # Comments.
      issues: write # Tells of a regression that no pull request brought.
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - id: regress
        uses: OWNER/regress@v0
        with:
          setup: pip install torch --index-url https://download.pytorch.org/whl/cpu && pip install .
      - if: ${{ !cancelled() && steps.regress.outputs.report }}
        uses: actions/upload-artifact@v7
        with:
          name: regress-report
          path: ${{ steps.regress.outputs.report }}
          overwrite: true
