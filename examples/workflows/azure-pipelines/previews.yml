# Destroys the previews of pull requests that were completed or abandoned, and any that are two weeks old.
# Azure Pipelines has no trigger for a closed pull request, so this runs on each merge and every six hours.
trigger: [main]
pr: none
schedules:
  - cron: "43 */6 * * *"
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
    displayName: Destroy previews
    env:
      SYSTEM_ACCESSTOKEN: $(System.AccessToken)
    inputs:
      azureSubscription: evals-preview
      scriptType: bash
      scriptLocation: inlineScript
      workingDirectory: $(Pipeline.Workspace)/s
      inlineScript: |
        set -eo pipefail
        azeval destroy --previews-older-than 14d --auto-approve
        closed=$(azeval preview list -o json | python "$PIPELINE_WORKSPACE/azeval/scripts/action/azure_repos.py" closed)
        for name in $closed; do
          azeval destroy --preview "$name" --auto-approve
        done
