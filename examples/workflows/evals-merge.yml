# On a merge: plans, applies exactly that plan, runs the eval, and fails on a regression.
# Copy to .github/workflows/, and replace OWNER/azeval@main with your copy of azeval at a commit.
name: Evals merge

on:
  push:
    branches: [main]

permissions:
  contents: read
  id-token: write

# One at a time for each project, and never cut short.
concurrency:
  group: evals-production
  cancel-in-progress: false

env:
  FOUNDRY_PROJECT_ENDPOINT: ${{ vars.FOUNDRY_PROJECT_ENDPOINT }}

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      has-changes: ${{ steps.plan.outputs.has-changes }}
    steps:
      - uses: actions/checkout@v7
      - uses: azure/login@v3
        with:
          client-id: ${{ vars.AZURE_PLAN_CLIENT_ID }}
          tenant-id: ${{ vars.AZURE_TENANT_ID }}
          allow-no-subscriptions: true
      - id: plan
        uses: OWNER/azeval@main
        with:
          args: plan --out plan.json
      - uses: actions/upload-artifact@v7
        with:
          name: plan
          path: plan.json

  apply-and-gate:
    needs: plan
    runs-on: ubuntu-latest
    environment: production # give it required reviewers, and someone approves the plan first
    steps:
      - uses: actions/checkout@v7
      - uses: actions/download-artifact@v8
        with:
          name: plan
      - uses: azure/login@v3
        with:
          client-id: ${{ vars.AZURE_CLIENT_ID }}
          tenant-id: ${{ vars.AZURE_TENANT_ID }}
          allow-no-subscriptions: true
      - if: needs.plan.outputs.has-changes == 'true'
        uses: OWNER/azeval@main
        with:
          args: apply plan.json

      # Replace this step with one that deploys the agent, and outputs its version. The latest may be a pull request's.
      # For an agent that azeval calls itself, start it here instead, and leave out --agent-version below.
      - id: agent
        env:
          AGENT_VERSION: ${{ vars.AGENT_VERSION }}
        run: echo "version=${AGENT_VERSION:?Give the agent version to grade}" >> "$GITHUB_OUTPUT"

      # A sign-in by OIDC can fetch new tokens for only a few minutes, so it is renewed before the long step.
      - uses: azure/login@v3
        with:
          client-id: ${{ vars.AZURE_CLIENT_ID }}
          tenant-id: ${{ vars.AZURE_TENANT_ID }}
          allow-no-subscriptions: true
      # Its green builds are the baseline, here and in pull requests.
      - id: gate
        uses: OWNER/azeval@main
        with:
          args: run start --eval support-gate --fail-on regression --agent-version ${{ steps.agent.outputs.version }}
          project-endpoint: ${{ env.FOUNDRY_PROJECT_ENDPOINT }} # so that the commands it prints work on a laptop
      # The run recorded its gates and baseline, so the report gives the same verdict.
      - id: report
        if: ${{ !cancelled() && steps.gate.outputs.run-id != '' }}
        uses: OWNER/azeval@main
        with:
          args: run report ${{ steps.gate.outputs.run-id }}
      - if: ${{ !cancelled() && steps.report.outcome == 'success' }}
        uses: actions/upload-artifact@v7
        with:
          name: report
          path: report.html
