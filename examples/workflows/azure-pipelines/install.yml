# The steps that each job starts with. Keep this file beside the pipelines.
steps:
  - checkout: self
    path: s
  - checkout: azeval
    path: azeval
  - task: UsePythonVersion@0
    name: python
    inputs:
      versionSpec: "3.11"
  - task: Cache@2
    displayName: Restore azeval's dependencies
    inputs:
      key: azeval | "$(Agent.OS)" | "$(python.pythonLocation)" | "$(Pipeline.Workspace)" | $(Pipeline.Workspace)/azeval/constraints.txt
      path: $(Pipeline.Workspace)/azeval-venv
  - bash: |
      set -e
      python -m venv ../azeval-venv
      ../azeval-venv/bin/python -m pip install --quiet --constraint constraints.txt .
      echo "##vso[task.prependpath]$PIPELINE_WORKSPACE/azeval-venv/bin"
    workingDirectory: $(Pipeline.Workspace)/azeval
    displayName: Install azeval
