# Grades a pull request in a preview of its own, gates it against main, and keeps one comment with the result.
# Copy to .github/workflows/, and replace OWNER/azeval@main with your copy of azeval at a commit.
name: Evals pull request

# Never pull_request_target, which would let a fork's files and code evaluators use the identity.
on:
  pull_request:
    types: [opened, synchronize, reopened, closed]

permissions:
  contents: read

# One at a time for each preview, and never cut short, so that a destroy follows the last apply.
concurrency:
  group: evals-pr-${{ github.event.pull_request.number }}
  cancel-in-progress: false

env:
  FOUNDRY_PROJECT_ENDPOINT: ${{ vars.FOUNDRY_PROJECT_ENDPOINT }}
  PREVIEW: pr-${{ github.event.pull_request.number }}

jobs:
  preview:
    if: github.event.action != 'closed' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    environment: evals-preview
    permissions:
      contents: read
      id-token: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: azure/login@v3
        with:
          client-id: ${{ vars.AZURE_PREVIEW_CLIENT_ID }}
          tenant-id: ${{ vars.AZURE_TENANT_ID }}
          allow-no-subscriptions: true
      - uses: OWNER/azeval@main
        with:
          args: plan --preview ${{ env.PREVIEW }} --out plan.json
          comment: evals
      - uses: OWNER/azeval@main
        with:
          args: apply plan.json
          comment: evals

      # Replace this step with one that deploys the branch's agent as a new version, and outputs that version.
      # For an agent that azeval calls itself, start it here instead, and leave out --agent-version below.
      - id: agent
        env:
          AGENT_VERSION: ${{ vars.AGENT_VERSION }}
        run: echo "version=${AGENT_VERSION:?Give the agent version to grade}" >> "$GITHUB_OUTPUT"

      # A sign-in by OIDC can fetch new tokens for only a few minutes, so it is renewed before the long step.
      - uses: azure/login@v3
        with:
          client-id: ${{ vars.AZURE_PREVIEW_CLIENT_ID }}
          tenant-id: ${{ vars.AZURE_TENANT_ID }}
          allow-no-subscriptions: true
      - id: gate
        uses: OWNER/azeval@main
        with:
          args: >-
            run start --preview ${{ env.PREVIEW }} --eval support-gate --fail-on regression
            --agent-version ${{ steps.agent.outputs.version }}
          project-endpoint: ${{ env.FOUNDRY_PROJECT_ENDPOINT }} # so that the comment's commands work on a laptop
          comment: evals
      # The run recorded its gates and baseline, so the report gives the same verdict.
      - id: report
        if: ${{ !cancelled() && steps.gate.outputs.run-id != '' }}
        uses: OWNER/azeval@main
        with:
          args: run report ${{ steps.gate.outputs.run-id }} --preview ${{ env.PREVIEW }}
      - if: ${{ !cancelled() && steps.report.outcome == 'success' }}
        uses: actions/upload-artifact@v7
        with:
          name: report
          path: report.html

  destroy:
    if: github.event.action == 'closed' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    environment: evals-preview
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v7
        with:
          ref: ${{ github.event.pull_request.base.ref }} # the pull request's own branch may be gone
          persist-credentials: false
      - uses: azure/login@v3
        with:
          client-id: ${{ vars.AZURE_PREVIEW_CLIENT_ID }}
          tenant-id: ${{ vars.AZURE_TENANT_ID }}
          allow-no-subscriptions: true
      - uses: OWNER/azeval@main
        with:
          args: destroy --preview ${{ env.PREVIEW }} --auto-approve

  # A fork gets no identity, so its files are checked offline.
  validate:
    if: github.event.action != 'closed' && github.event.pull_request.head.repo.full_name != github.repository
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: OWNER/azeval@main
        with:
          args: validate
