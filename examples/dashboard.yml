# Publishes the dashboard on GitHub Pages, whose source must be "GitHub Actions". Comments link to it.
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
  regress:
    runs-on: ubuntu-latest
    permissions:
      contents: write # Stores baselines.
      pull-requests: write # Comments.
      issues: write # Tells of a regression that no pull request brought.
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
