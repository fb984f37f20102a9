datasets:
  - name: support-golden
    file: ./datasets/golden.jsonl
    tags:
      team: support
  - name: support-recorded
    file: ./datasets/recorded.jsonl
  - name: support-orders
    file: ./datasets/orders.yaml

evaluators:
  - name: support-quality
    source: ./evaluators/support-quality.json
    displayName: Support quality
  - name: states-the-facts
    source: ./evaluators/states_the_facts.py
    displayName: States the facts

evals:
  # The merge gate: the deployed agent answers each golden question.
  - name: support-gate
    description: Must hold before a change to the agent is merged.
    dataset: support-golden
    target:
      type: agent
      name: support # the service key in azure.yaml
    evaluators:
      - evaluator: support-quality
        initializationParameters: &judge
          model: ${JUDGE_DEPLOYMENT:-gpt-4.1-mini}
      - evaluator: builtin.task_adherence
        initializationParameters: *judge
      - evaluator: builtin.response_completeness
        initializationParameters: *judge

  # What the agent told real customers, read from its traces.
  - name: support-live
    description: Yesterday's conversations.
    source:
      type: traces
      agentName: support
      lookbackHours: 24
      maxTraces: 50
    evaluators:
      - evaluator: support-quality
        initializationParameters: *judge

  # Stored answers, checked without a model, so this one also runs in the local project with no key.
  - name: support-offline
    description: Stored answers state the facts of the policy.
    dataset: support-recorded
    evaluators:
      - evaluator: states-the-facts
        initializationParameters:
          <<: *judge # Foundry asks for one, though code calls no model
          pass_threshold: 1
      - evaluator: builtin.f1_score
        initializationParameters:
          threshold: 0.4

  # The right tools, with the right arguments. azeval.yaml has app/agent.py answer, so nothing needs to be deployed.
  - name: support-tools
    description: The agent looks orders up, and refunds only what it should.
    dataset: support-orders
    target:
      type: agent
      name: support
    evaluators:
      - evaluator: azeval.expectations
