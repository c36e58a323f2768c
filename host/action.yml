# Written by `make generate`, from scripts/generate.py.
name: regress performance gate, on the host
description: The same gate without a container, for a GPU or the job's own Python.

inputs:
  suite:
    description: "Suite files or folders. One per line. Default: benchmarks."
  mode:
    description: "Base's values: stored, paired in lockstep, or auto. Default: auto."
  base-ref:
    description: "The commit to compare with. Default: where head's changes start."
  all:
    description: "Time every case, also those that the change cannot reach. Default: false, unless the run is stored."
  results:
    description: "Files to judge, in place of measuring. One per line."
  upgrade:
    description: "Install this for head alone, in a scratch layer. One per line."
  trials:
    description: "Fresh processes per side. Default: as needed."
  measure-compile-time:
    description: "Time the cold first call too. Default: true."
  measure-memory:
    description: "Measure peak memory too. Default: false."
  k:
    description: "Only the cases that match. One per line."
  exclude:
    description: "Leave out the cases that match. One per line."
  suite-args:
    description: "Arguments for pytest, a do_bench script or Google Benchmark."
  timer:
    description: "Your own timing function, to take over as do_bench is. One per line."
  target:
    description: "Compile Triton kernels for this card, such as sm_90, and run none. One per line."
  shard:
    description: "Only part I/N of the suite."
  timeout:
    description: "Seconds for one case in one trial. Default: 300."
  budget:
    description: "Seconds for the job."
  python:
    description: "The suite's interpreter."
  base-python:
    description: "Base's interpreter, if another."
  setup:
    description: "A shell command that builds a side."
  command:
    description: "Another harness, which writes one trial's results to {out}."
  size:
    description: "Constants of KernelBench problems: NAME=VALUE, or a cap, '*<=256'. One per line."
  pass-env:
    description: "Secret variables that setup and the suite may see. One per line."
  baselines:
    description: "The store: a folder or git:BRANCH. Default: git:regress-baselines."
  threshold:
    description: "The smallest change that counts. One per line. Default: 2%; compile time and peak memory 10%."
  resolution:
    description: "The worsening that 'unchanged' rules out. One per line. Default: 2.5 times the threshold."
  drift:
    description: "How much two jobs of the same code differ. One per line. Default: 1%."
  required-n:
    description: "Trials that a value needs. Default: 5."
  max-noise:
    description: "Refuse a row whose trials deviate by more. One per line."
  alpha:
    description: "The false alarm rate aimed at, per suite. Default: 0.01."
  accept:
    description: "Patterns of intended regressions and losses. One per line."
  fail-on:
    description: "Of regressed, lost, inconclusive, missing, refused, output_changed; or none. One per line. Default: regressed,lost."
  ignore-environment:
    description: "Hardware fields that may differ, such as gpu; '*' for all. One per line."
  config:
    description: "The settings file. Default: regress.toml, else pyproject.toml."
  json:
    description: "The report's file. Default: under regress-output/."
  markdown:
    description: "The comment's file. Default: under regress-output/."
  hud:
    description: "The HUD records' folder. Default: under regress-output/."
  github-token:
    description: "Comments, reads labels, fetches and pushes. Default: the job's."
    default: "${{ github.token }}"
  comment:
    description: "Comment on the pull request."
    default: "true"
  comment-key:
    description: "The job's key, with its own comment and history."
    default: "default"
  comment-author:
    description: "With a GitHub App's token, its login: NAME[bot]."
  notify:
    description: "After a merge, tell the pull request that brought a regression, or open an issue."
    default: "true"
  accept-label:
    description: "The label that accepts regressions."
    default: "regress-accept"
  save-baseline:
    description: "Store the default branch's runs."
    default: "true"
  upload:
    description: "Where to upload the HUD records."
  dashboard:
    description: "Where the default branch publishes it: a folder or git:BRANCH."
  dashboard-url:
    description: "The comment's link. Default: where GitHub Pages serves it."

outputs:
  outcome:
    description: "The report's outcome; without one, deferred (a shard), skipped or error."
    value: ${{ steps.regress.outputs.outcome }}
  regressions:
    description: "How many gated rows regressed."
    value: ${{ steps.regress.outputs.regressions }}
  report:
    description: "The report JSON, or a shard's trials, relative to the workspace."
    value: ${{ steps.regress.outputs.report }}
  hud-dir:
    description: "The folder of HUD records, likewise."
    value: ${{ steps.regress.outputs.hud-dir }}

runs:
  using: composite
  steps:
    - id: regress
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/run.sh"
      env: # A composite action gets no INPUT_* of its own.
        INPUT_SUITE: ${{ inputs.suite }}
        INPUT_MODE: ${{ inputs.mode }}
        INPUT_BASE_REF: ${{ inputs.base-ref }}
        INPUT_ALL: ${{ inputs.all }}
        INPUT_RESULTS: ${{ inputs.results }}
        INPUT_UPGRADE: ${{ inputs.upgrade }}
        INPUT_TRIALS: ${{ inputs.trials }}
        INPUT_MEASURE_COMPILE_TIME: ${{ inputs.measure-compile-time }}
        INPUT_MEASURE_MEMORY: ${{ inputs.measure-memory }}
        INPUT_K: ${{ inputs.k }}
        INPUT_EXCLUDE: ${{ inputs.exclude }}
        INPUT_SUITE_ARGS: ${{ inputs.suite-args }}
        INPUT_TIMER: ${{ inputs.timer }}
        INPUT_TARGET: ${{ inputs.target }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_TIMEOUT: ${{ inputs.timeout }}
        INPUT_BUDGET: ${{ inputs.budget }}
        INPUT_PYTHON: ${{ inputs.python }}
        INPUT_BASE_PYTHON: ${{ inputs.base-python }}
        INPUT_SETUP: ${{ inputs.setup }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_SIZE: ${{ inputs.size }}
        INPUT_PASS_ENV: ${{ inputs.pass-env }}
        INPUT_BASELINES: ${{ inputs.baselines }}
        INPUT_THRESHOLD: ${{ inputs.threshold }}
        INPUT_RESOLUTION: ${{ inputs.resolution }}
        INPUT_DRIFT: ${{ inputs.drift }}
        INPUT_REQUIRED_N: ${{ inputs.required-n }}
        INPUT_MAX_NOISE: ${{ inputs.max-noise }}
        INPUT_ALPHA: ${{ inputs.alpha }}
        INPUT_ACCEPT: ${{ inputs.accept }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_IGNORE_ENVIRONMENT: ${{ inputs.ignore-environment }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_JSON: ${{ inputs.json }}
        INPUT_MARKDOWN: ${{ inputs.markdown }}
        INPUT_HUD: ${{ inputs.hud }}
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_COMMENT_KEY: ${{ inputs.comment-key }}
        INPUT_COMMENT_AUTHOR: ${{ inputs.comment-author }}
        INPUT_NOTIFY: ${{ inputs.notify }}
        INPUT_ACCEPT_LABEL: ${{ inputs.accept-label }}
        INPUT_SAVE_BASELINE: ${{ inputs.save-baseline }}
        INPUT_UPLOAD: ${{ inputs.upload }}
        INPUT_DASHBOARD: ${{ inputs.dashboard }}
        INPUT_DASHBOARD_URL: ${{ inputs.dashboard-url }}
