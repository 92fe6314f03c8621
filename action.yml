name: review-memory verify
description: Check agent instruction files against their rule records. Needs no model and no token.

inputs:
  base:
    description: Warn of harness files changed since this commit with no record. It must have been fetched.
    default: ${{ github.event.pull_request.base.sha }}
  strict:
    description: Fail on warnings too.
    default: "false"

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6 # It must update the environment: outside hosted runners, Python needs its library path.
      with:
        python-version: "3.12"
    - shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        BASE: ${{ inputs.base }}
        STRICT: ${{ inputs.strict }}
      run: |
        venv="$RUNNER_TEMP/review-memory"
        "$PYTHON" -I -m venv "$venv"
        bin="$venv/bin"
        if [ "$RUNNER_OS" = Windows ]; then bin="$venv/Scripts"; fi
        "$bin/python" -I -m pip install --quiet "$GITHUB_ACTION_PATH"
        set -- verify
        if [ -n "$BASE" ]; then set -- "$@" --base "$BASE"; fi
        if [ "$STRICT" = true ]; then set -- "$@" --strict; fi
        "$bin/review-memory" "$@"
