# Shows what a pull request would change, in one comment that is kept up to date.
# Copy to .github/workflows/, and replace OWNER/azeval@main with your copy of azeval at a commit.
name: Evals plan

on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: evals-plan-${{ github.event.pull_request.number }}
  cancel-in-progress: true

env:
  FOUNDRY_PROJECT_ENDPOINT: ${{ vars.FOUNDRY_PROJECT_ENDPOINT }}

jobs:
  plan:
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
      - uses: azure/login@v2
        with:
          client-id: ${{ vars.AZURE_PLAN_CLIENT_ID }}
          tenant-id: ${{ vars.AZURE_TENANT_ID }}
          allow-no-subscriptions: true
      - uses: OWNER/azeval@main
        with:
          args: plan
          comment: plan

  # A fork cannot sign in to Azure, so its files are checked offline.
  validate:
    if: github.event.pull_request.head.repo.full_name != github.repository
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: OWNER/azeval@main
        with:
          args: validate
