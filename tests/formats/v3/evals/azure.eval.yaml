datasets:
  - {name: answers, file: answers.jsonl, tags: {team: front}}
evaluators:
  - name: tone
    displayName: Tone
    definition:
      dimensions: [{id: polite, description: Stays courteous., weight: 6}]
evals:
  - name: overlap
    description: Stored answers.
    dataset: answers
    evaluators: [{evaluator: builtin.f1_score}]
  - name: manner
    dataset: answers
    target: {name: clerk}
    evaluators: [{evaluator: tone, initializationParameters: {model: judge}}]
