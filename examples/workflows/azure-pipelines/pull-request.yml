# Grades a pull request in a preview of its own, gates it against main, and keeps one comment with the result.
# In Azure Repos, add it to the branch's build validation policy. previews.yml destroys the preview afterwards.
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
  - name: PREVIEW
    value: pr-$(System.PullRequest.PullRequestId)

jobs:
  - job: preview
    condition: and(eq(variables['Build.Reason'], 'PullRequest'), ne(variables['System.PullRequest.IsFork'], 'True'))
    timeoutInMinutes: 180
    steps:
      - template: install.yml
      - task: AzureCLI@2
        displayName: Plan and apply the preview
        inputs:
          azureSubscription: evals-preview
          scriptType: bash
          scriptLocation: inlineScript
          workingDirectory: $(Pipeline.Workspace)/s
          inlineScript: |
            set -e
            azeval plan --preview "$PREVIEW" --out plan.json -o markdown > "$AGENT_TEMPDIRECTORY/plan.md"
            azeval apply plan.json -o markdown > "$AGENT_TEMPDIRECTORY/apply.md"

      # Deploy the branch's agent as a new version here, and set the variable AGENT_VERSION to that version.
      # For an agent that azeval calls itself, start it here instead, and leave out --agent-version below.

      - task: AzureCLI@2
        displayName: Run and gate
        env:
          SYSTEM_ACCESSTOKEN: $(System.AccessToken) # lets azeval renew its sign-in during a long run
        inputs:
          azureSubscription: evals-preview
          scriptType: bash
          scriptLocation: inlineScript
          workingDirectory: $(Pipeline.Workspace)/s
          inlineScript: |
            # The endpoint is named so that the comment's commands work on a laptop.
            azeval run start --preview "$PREVIEW" --eval support-gate --fail-on regression \
              --agent-version "${AGENT_VERSION:?Give the agent version to grade}" \
              --project-endpoint "$FOUNDRY_PROJECT_ENDPOINT" \
              --junit results.xml -o markdown > "$AGENT_TEMPDIRECTORY/run.md"
      - bash: python azeval/scripts/action/azure_repos.py comment "$AGENT_TEMPDIRECTORY"/{plan,apply,run}.md
        displayName: Comment
        condition: succeededOrFailed()
        workingDirectory: $(Pipeline.Workspace)
        env:
          SYSTEM_ACCESSTOKEN: $(System.AccessToken)
      - task: PublishTestResults@2
        condition: succeededOrFailed()
        inputs:
          testResultsFormat: JUnit
          testResultsFiles: $(Pipeline.Workspace)/s/results.xml

  # A fork gets no identity, so its files are checked offline.
  - job: validate
    condition: eq(variables['System.PullRequest.IsFork'], 'True')
    steps:
      - template: install.yml
      - bash: azeval validate
        workingDirectory: $(Pipeline.Workspace)/s
