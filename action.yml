name: regress performance gate
description: Catches latency and compile-time regressions in ML kernels and compilers, and comments on the pull request.
branding:
  icon: activity
  color: orange

inputs:
  suite:
    description: "Suite files or folders, one per line. Default: benchmarks/."
  setup:
    description: A shell command that builds a side, such as `pip install .`. It runs once for head and once for base.
  results:
    description: Result files, folders or globs to judge in place of measuring, one per line. On workflow_run, the report.
  command:
    description: Another harness, run once per trial, that writes its results to {out}.
  mode:
    description: "auto, stored or paired. Default: auto."
  base-ref:
    description: "The commit to judge against. Default: chosen from the event."
  baselines:
    description: "The store: git:BRANCH or a folder. Default: the settings file's, else git:regress-baselines."
  trials:
    description: "Fresh processes per side. Default: required-n, and more in lockstep while undecided."
  measure-compile-time:
    description: "Time the cold first call too. Default: the settings file's, else true."
  measure-memory:
    description: "Measure the peak memory of a call too. Default: the settings file's, else false."
  k:
    description: Only the cases that match these patterns, one per line.
  shard:
    description: "I/N: measure one part of the suite, and leave the verdict to a job that takes all parts as results."
  timeout:
    description: "Seconds for one case in one trial. Default: 300."
  budget:
    description: Seconds for the job; undecided rows end inconclusive.
  python:
    description: The interpreter that runs the suite.
  base-python:
    description: The interpreter for the base side, if another.
  size:
    description: "Size constants of KernelBench problems, one per line: NAME=VALUE, or a cap such as *<=256."
  pass-env:
    description: Variables that reach setup and the suite although they look like secrets, such as HF_TOKEN.
  required-n:
    description: "Trials needed to publish a value. Default: 5."
  alpha:
    description: "The chance of a false alarm, over the whole suite. Default: 0.01."
  threshold:
    description: "The smallest change that counts, as 2% or METRIC=15%. Default: 2%, compile_time=10%."
  resolution:
    description: "The worsening that `unchanged` rules out. Default: 2.5 times the threshold."
  drift:
    description: "How much two jobs of the same code differ. Default: 1%."
  max-noise:
    description: "Refuse a row whose trials deviate by more. Default: no limit."
  accept:
    description: Patterns of benchmarks whose regressions are intended, one per line.
  fail-on:
    description: "Of regressed, lost, inconclusive, missing, refused; or none. Default: regressed,lost."
  ignore-environment:
    description: Hardware fields that may differ between the sides, such as gpu.
  config:
    description: "The settings file. Default: regress.toml, else pyproject.toml."
  json:
    description: "Where to write the report. Default: under regress-output/."
  markdown:
    description: "Where to write the comment's text. Default: under regress-output/."
  hud:
    description: "The folder for HUD v3 records. Default: under regress-output/."
  github-token:
    description: Comments, reads labels and pushes baselines.
    default: ${{ github.token }}
  comment:
    description: Comment on the pull request.
    default: "true"
  comment-key:
    description: Steps with different keys keep separate comments.
    default: default
  comment-author:
    description: "The login that github-token comments as, where it is a GitHub App's: NAME[bot]."
  accept-label:
    description: The pull request label that declares a regression intended.
    default: regress-accept
  save-baseline:
    description: Store the run on a push to the default branch, and on a schedule.
    default: "true"
  upload:
    description: Send the HUD records to this s3://, clickhouse+https:// or https:// address.
  dashboard:
    description: "Publish the dashboard from the default branch: git:BRANCH or a folder."
  dashboard-url:
    description: "The address that the comment links to. Default: where GitHub Pages serves the dashboard."

outputs:
  outcome:
    description: regressed, lost, no_baseline, inconclusive or passed. Without a verdict, deferred (a shard), skipped or error.
  regressions:
    description: How many gated rows regressed.
  report:
    description: The report JSON, relative to the workspace. For a shard, its measurements.
  hud-dir:
    description: The folder of HUD v3 records, relative to the workspace.

runs:
  using: docker
  image: Dockerfile
