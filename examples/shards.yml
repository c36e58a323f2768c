# Four jobs measure a quarter of the suite each, and a last one gives the verdict. Make that one the required check.
name: Benchmarks
on:
  push:
    branches: [main]
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
  merge_group:
permissions: {}
concurrency: # A push cancels the pull request's older run. A label waits for it, and takes its verdict.
  group: ${{ github.workflow }}-${{ github.event.number || github.sha }}
  cancel-in-progress: ${{ github.event.action == 'synchronize' }}
jobs:
  measure:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: read # Finds an earlier verdict.
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - id: regress
        uses: OWNER/regress@v0
        with:
          setup: pip install torch --index-url https://download.pytorch.org/whl/cpu && pip install .
          shard: ${{ matrix.shard }}/${{ strategy.job-total }}
      - uses: actions/upload-artifact@v7
        with:
          name: regress-shard-${{ matrix.shard }}
          path: ${{ steps.regress.outputs.report }}
          overwrite: true

  verdict:
    needs: measure
    # A shard that failed must be reported, not skipped.
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions:
      contents: write # Stores baselines.
      pull-requests: write # Comments.
      issues: write # Tells of a regression that no pull request brought.
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          pattern: regress-shard-*
          merge-multiple: true
          path: ${{ runner.temp }}/shards
      - uses: OWNER/regress@v0
        with:
          results: ${{ runner.temp }}/shards
