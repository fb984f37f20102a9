# Shows what a pull request would change, on the build's summary page.
# In Azure Repos, add it to the branch's build validation policy.
trigger: none
pr: [main]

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
    displayName: Plan
    inputs:
      azureSubscription: evals-plan
      scriptType: bash
      scriptLocation: inlineScript
      workingDirectory: $(Pipeline.Workspace)/s
      inlineScript: |
        status=0
        azeval plan -o markdown > plan.md || status=$?
        echo "##vso[task.uploadsummary]$PWD/plan.md"
        exit "$status"
