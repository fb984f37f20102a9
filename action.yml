name: azeval
description: Plan, apply, run and gate Microsoft Foundry evaluations, with the result as a pull-request comment.
branding:
  icon: check-circle
  color: blue

inputs:
  args:
    description: What follows `azeval`, split as a POSIX shell would but never run by one. Empty only installs azeval.
    default: ""
  project-endpoint:
    description: The Foundry project, which suggested commands then name. Empty leaves it to FOUNDRY_PROJECT_ENDPOINT or the azd environment.
    default: ""
  working-directory:
    description: The folder to run in.
    default: "."
  comment:
    description: On a pull request, keep one comment with this name up to date. A job's steps can share it. Empty posts nothing.
    default: ""
  github-token:
    description: The token that comments. It needs `pull-requests` write permission.
    default: ${{ github.token }}

outputs:
  exit-code:
    description: 0 done, 1 could not do it, 2 the check said no.
    value: ${{ steps.azeval.outputs.exit-code }}
  has-changes:
    description: From plan and apply. `true` when the plan holds a change.
    value: ${{ steps.azeval.outputs.has-changes }}
  has-conflicts:
    description: From plan and apply. `true` when a version from elsewhere is in the way.
    value: ${{ steps.azeval.outputs.has-conflicts }}
  has-drift:
    description: From drift. `true` on any finding.
    value: ${{ steps.azeval.outputs.has-drift }}
  run-id:
    description: From run commands. The run, or the first of several.
    value: ${{ steps.azeval.outputs.run-id }}
  run-ids:
    description: From run commands. Every run, as a JSON list.
    value: ${{ steps.azeval.outputs.run-ids }}
  gate:
    description: From run commands. `passed`, `breached`, `unjudged`, or `none` without a gate.
    value: ${{ steps.azeval.outputs.gate }}
  comparison:
    description: From a comparison. `regressed`, `improved`, `inconclusive` or `incomparable`.
    value: ${{ steps.azeval.outputs.comparison }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: "3.11"
        update-environment: false

    - id: locate
      name: Look for azeval
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        SOURCE: ${{ github.action_path }}
      run: '"$PYTHON" "$SOURCE/scripts/action/install.py" locate'

    - if: steps.locate.outputs.installed != 'true'
      uses: actions/cache@v6
      with:
        key: ${{ steps.locate.outputs.key }}-${{ runner.os }}-${{ runner.arch }}
        path: ${{ steps.locate.outputs.folder }}

    - id: install
      name: Install azeval
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        SOURCE: ${{ github.action_path }}
      run: '"$PYTHON" "$SOURCE/scripts/action/install.py"'

    - id: azeval
      name: Run azeval
      if: inputs.args != ''
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        SOURCE: ${{ github.action_path }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_PROJECT_ENDPOINT: ${{ inputs.project-endpoint }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
      run: '"$PYTHON" "$SOURCE/scripts/action/run.py"'
