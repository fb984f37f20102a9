# What azeval needs and azure.eval.yaml has no key for. `azeval run start` exits 2 when a gate is breached.
agents:
  code:
    python: app.agent:answer

evals:
  support-tools:
    agent: code
    fail_on:
      - any-failure

  support-gate:
    fail_on:
      - pass-rate=0.8
      - error-rate=0.1
      - support-quality.mean=0.7
      - any-failure[category=safety]
      - regression
    group_by: category

  # One of the ten stored answers is wrong on purpose. A second one would breach these gates.
  support-offline:
    fail_on:
      - pass-rate=0.9
      - error-rate=0
      - states-the-facts.mean=0.9
    advisory:
      - f1_score # word overlap is worth watching, but a good answer may use other words

  # `azeval monitor status` applies these to all that the monitor below has graded.
  support-live:
    fail_on:
      - pass-rate=0.9

# Foundry runs these by itself, and bills for it. `azd env set MONITORING true` turns this one on in one environment.
monitors:
  traffic:
    eval: support-live
    every: 1h
    enabled: ${MONITORING:-false}

# What stands in for the agent's traffic with `--project-endpoint local`. One of its answers is wrong on purpose.
local:
  conversations: conversations.jsonl
