name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
concurrency:
  group: ci-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: true
jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        python: ["3.10", "3.13"]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: make test

  full:
    runs-on: ubuntu-latest
    container:
      image: node:22-bookworm # zizmor: ignore[unpinned-images] .ci/run expects root on Debian, with npm.
      options: --privileged # For buildah and mmdebstrap.
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: apt-get update && apt-get install -y python3-dev python3-venv python-is-python3
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run
