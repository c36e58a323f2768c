# Publishes the dashboard on GitHub Pages, whose source must be "GitHub Actions". Comments link to it.
name: Benchmarks
on:
  push:
    branches: [main]
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
permissions: {}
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
      contents: write # Stores baselines.
      pull-requests: write # Comments.
    outputs:
      site: ${{ steps.site.outputs.artifact_id }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: OWNER/regress@v0
        with:
          setup: pip install torch --index-url https://download.pytorch.org/whl/cpu && pip install .
          dashboard: regress-site
      - id: site
        if: ${{ !cancelled() && github.event_name == 'push' && hashFiles('regress-site/index.html') }}
        uses: actions/upload-pages-artifact@v5
        with:
          path: regress-site

  deploy:
    needs: regress
    if: ${{ !cancelled() && needs.regress.outputs.site }}
    runs-on: ubuntu-latest
    concurrency: pages
    environment: github-pages
    permissions:
      id-token: write # Proves to Pages where the site came from.
      pages: write # Deploys.
    steps:
      - uses: actions/deploy-pages@v5
