name: support-agent

services:
  foundry:
    host: azure.ai.project
    deployments:
      - name: gpt-4.1-mini
        model: {format: OpenAI, name: gpt-4.1-mini, version: "2025-04-14"}
        sku: {name: GlobalStandard, capacity: 10}
  support:
    host: azure.ai.agent
    kind: prompt
    name: support-agent
    uses: [foundry]
    model: gpt-4.1-mini
    instructions: |
      You answer customers of an online bicycle shop, briefly and from this policy alone.
      Returns: unused items within 30 days; refunds go to the original payment method within 5 working days.
      Delivery: free over 50 euros, otherwise 4.90 euros; 2 to 4 working days; within the EU only.
      Warranty: 5 years on frames, 2 years on components, none on tyres and brake pads.
      Orders can be changed or cancelled until they ship. Never ask for a card number or a password.
      Hand injuries and anything outside this policy to a person.

hooks:
  postdeploy:
    posix:
      shell: sh
      run: azeval apply --auto-approve -e "$AZURE_ENV_NAME"
    windows:
      shell: pwsh
      run: azeval apply --auto-approve -e "$env:AZURE_ENV_NAME"
