# The steps that each job starts with. Keep this file beside the pipelines.
steps:
  - checkout: self
    path: s
  - checkout: azeval
    path: azeval
  - task: UsePythonVersion@0
    inputs:
      versionSpec: "3.11"
  - bash: python -m pip install --quiet --constraint constraints.txt .
    workingDirectory: $(Pipeline.Workspace)/azeval
    displayName: Install azeval
