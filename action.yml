name: review-memory
description: Verify agent instruction files against their rule records, or review a pull request.

inputs:
  command:
    description: "`verify`, which needs no model and no token, or `check`."
    default: verify
  base:
    description: For verify. Warn of agent files changed since this commit with no record. It must have been fetched.
    default: ${{ github.event.pull_request.base.sha }}
  strict:
    description: For verify. Fail on warnings too.
    default: "false"
  engine:
    description: For check. The model, as PROVIDER:MODEL. Give its key in the step's `env`.
  pr:
    description: For check. The pull request's number.
    default: ${{ github.event.pull_request.number }}
  lenses:
    description: For check. `all`, `none` or names with commas. By default, the base branch's settings decide.
  max-tokens:
    description: For check. The most that one run may spend.
    default: "200000"
  publish:
    description: For check. Post the review, which needs `pull-requests` write access. Otherwise it is only annotated.
    default: "true"
  token:
    description: For check. The token that reads the pull request and posts on it.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6 # It must update the environment: outside hosted runners, Python needs its library path.
      with:
        python-version: "3.12"
    - id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        COMMAND: ${{ inputs.command }}
      run: |
        if [ "$COMMAND" != verify ] && [ "$COMMAND" != check ]; then
          echo "::error::The input 'command' must be verify or check."
          exit 2
        fi
        venv="$RUNNER_TEMP/review-memory"
        "$PYTHON" -I -m venv "$venv"
        bin="$venv/bin"
        if [ "$RUNNER_OS" = Windows ]; then bin="$venv/Scripts"; fi
        "$bin/python" -I -m pip install --quiet "$GITHUB_ACTION_PATH"
        echo "program=$bin/review-memory" >> "$GITHUB_OUTPUT"
    - if: inputs.command == 'verify'
      shell: bash
      env:
        PROGRAM: ${{ steps.install.outputs.program }}
        BASE: ${{ inputs.base }}
        STRICT: ${{ inputs.strict }}
      run: |
        set -- verify
        if [ -n "$BASE" ]; then set -- "$@" --base "$BASE"; fi
        if [ "$STRICT" = true ]; then set -- "$@" --strict; fi
        "$PROGRAM" "$@"
    - if: inputs.command == 'check'
      shell: bash
      env:
        PROGRAM: ${{ steps.install.outputs.program }}
        GITHUB_TOKEN: ${{ inputs.token }}
        ENGINE: ${{ inputs.engine }}
        PR: ${{ inputs.pr }}
        LENSES: ${{ inputs.lenses }}
        MAX_TOKENS: ${{ inputs.max-tokens }}
        PUBLISH: ${{ inputs.publish }}
      run: |
        if [ -z "$PR" ] || [ -z "$ENGINE" ] || [ "$ENGINE" = agent ]; then
          echo "::error::check needs the inputs 'engine' (PROVIDER:MODEL) and, outside a pull request's event, 'pr'."
          exit 2
        fi
        set -- check --pr "$PR" --engine "$ENGINE" --max-tokens "$MAX_TOKENS" --format github
        if [ -n "$LENSES" ]; then set -- "$@" --lenses "$LENSES"; fi
        if [ "$PUBLISH" = true ]; then set -- "$@" --publish; fi
        "$PROGRAM" "$@"
