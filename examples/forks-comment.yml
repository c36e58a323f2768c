# Comments for forks and Dependabot, beside forks.yml. It takes effect once it is on the default branch.
name: Benchmark comment
on: # zizmor: ignore[dangerous-triggers] Nothing is checked out, and nothing from the artifact is run.
  workflow_run:
    workflows: [Benchmarks]
    types: [completed]
jobs:
  comment:
    if: >-
      github.event.workflow_run.event == 'pull_request' &&
      (github.event.workflow_run.head_repository.full_name != github.repository ||
      startsWith(github.event.workflow_run.head_branch, 'dependabot/'))
    runs-on: ubuntu-latest
    permissions:
      actions: read # Downloads the report.
      pull-requests: write # Comments.
    steps:
      - uses: actions/download-artifact@v8
        continue-on-error: true # Without a report, the next step withdraws the earlier verdict.
        with:
          name: regress-report
          path: ${{ runner.temp }}/regress-report
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - uses: OWNER/regress@v0
        with:
          results: ${{ runner.temp }}/regress-report/report.json
