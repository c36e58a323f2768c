# Hands the HUD records to PyTorch's uploader. PyTorch must grant the runner access to its bucket.
name: Nightly benchmarks
on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
jobs:
  regress:
    runs-on: [self-hosted, linux, gpu]
    permissions:
      actions: read # The uploader looks up the job's id.
      contents: write # Stores baselines.
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: python -m pip install torch
      - id: regress
        uses: OWNER/regress/host@v0
      - if: ${{ !cancelled() && steps.regress.outputs.hud-dir }} # A regression belongs on the dashboard too.
        uses: pytorch/test-infra/.github/actions/upload-benchmark-results@main
        with:
          benchmark-results-dir: ${{ steps.regress.outputs.hud-dir }}
          dry-run: false
          schema-version: v3
          github-token: ${{ github.token }}
