# Asks every week what the newest torch would do to the default branch. Nothing is stored.
# The job fails if a case gets slower or breaks, and its summary names the package.
name: Newest torch
on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:
jobs:
  regress:
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: OWNER/regress@v0
        env:
          PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu # pip prefers its builds, which are far smaller.
        with:
          setup: pip install . # This must install the version of torch that the project pins.
          upgrade: torch
