# Fails when the project and the default branch differ, as they do after an edit in the portal.
trigger: none
pr: none
schedules:
  - cron: "17 3 * * *"
    branches:
      include: [main]
    always: true

resources:
  repositories:
    - repository: azeval
      type: git
      name: OWNER/azeval

pool:
  vmImage: ubuntu-latest

variables:
  - group: evals # holds FOUNDRY_PROJECT_ENDPOINT

steps:
  - template: install.yml
  - task: AzureCLI@2
    displayName: Drift
    inputs:
      azureSubscription: evals-plan
      scriptType: bash
      scriptLocation: inlineScript
      workingDirectory: $(Pipeline.Workspace)/s
      inlineScript: |
        azeval drift --deep
