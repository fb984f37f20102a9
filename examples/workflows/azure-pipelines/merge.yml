# On a merge: plans, applies exactly that plan, runs the eval, and fails on a regression.
trigger: [main]
pr: none

resources:
  repositories:
    - repository: azeval
      type: git
      name: OWNER/azeval

pool:
  vmImage: ubuntu-latest

variables:
  - group: evals # holds FOUNDRY_PROJECT_ENDPOINT

stages:
  - stage: plan
    jobs:
      - job: plan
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
                azeval plan --out plan.json
          - publish: $(Pipeline.Workspace)/s/plan.json
            artifact: plan

  - stage: apply
    lockBehavior: sequential # one at a time, once the environment has an Exclusive lock check
    jobs:
      - deployment: apply_and_gate
        environment: production
        timeoutInMinutes: 180
        strategy:
          runOnce:
            deploy:
              steps:
                - template: install.yml
                - task: AzureCLI@2
                  displayName: Apply
                  inputs:
                    azureSubscription: evals-apply
                    scriptType: bash
                    scriptLocation: inlineScript
                    workingDirectory: $(Pipeline.Workspace)/s
                    inlineScript: |
                      azeval apply "$PIPELINE_WORKSPACE/plan/plan.json"

                # Deploy the agent here, and set the variable AGENT_VERSION. The latest version may be a pull request's.
                # For an agent that azeval calls itself, start it here instead, and leave out --agent-version below.

                - task: AzureCLI@2
                  displayName: Run and gate
                  env:
                    SYSTEM_ACCESSTOKEN: $(System.AccessToken) # lets azeval renew its sign-in during a long run
                  inputs:
                    azureSubscription: evals-apply
                    scriptType: bash
                    scriptLocation: inlineScript
                    workingDirectory: $(Pipeline.Workspace)/s
                    inlineScript: |
                      azeval run start --eval support-gate --fail-on regression \
                        --agent-version "${AGENT_VERSION:?Give the agent version to grade}" \
                        --project-endpoint "$FOUNDRY_PROJECT_ENDPOINT" --junit results.xml
                - task: PublishTestResults@2
                  condition: succeededOrFailed()
                  inputs:
                    testResultsFormat: JUnit
                    testResultsFiles: $(Pipeline.Workspace)/s/results.xml
