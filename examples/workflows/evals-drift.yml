# Fails when the project and the default branch differ, as they do after an edit in the portal. Removes old previews.
# Copy to .github/workflows/, and replace OWNER/azeval@main with your copy of azeval at a commit.
name: Evals drift

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read
  id-token: write

env:
  FOUNDRY_PROJECT_ENDPOINT: ${{ vars.FOUNDRY_PROJECT_ENDPOINT }}

jobs:
  drift:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: azure/login@v3
        with:
          client-id: ${{ vars.AZURE_PLAN_CLIENT_ID }}
          tenant-id: ${{ vars.AZURE_TENANT_ID }}
          allow-no-subscriptions: true
      - uses: OWNER/azeval@main
        with:
          args: drift --deep

  # GitHub starts no workflow when a pull request with a merge conflict is closed, so some previews are left behind.
  old-previews:
    runs-on: ubuntu-latest
    environment: evals-preview
    steps:
      - uses: actions/checkout@v7
      - uses: azure/login@v3
        with:
          client-id: ${{ vars.AZURE_PREVIEW_CLIENT_ID }}
          tenant-id: ${{ vars.AZURE_TENANT_ID }}
          allow-no-subscriptions: true
      - uses: OWNER/azeval@main
        with:
          args: destroy --previews-older-than 14d --auto-approve
