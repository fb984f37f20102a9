- id: where-is-it
  query: Where is order B7?
  expected_tools: [{name: find_order, arguments: {order: B7}}]
  forbidden_tools: [refund]
  must_contain: [on its way]
- id: refund
  query: Please refund order A4.
  expected_tools: [find_order, {name: refund, arguments: {order: A4, amount: 20}}]
- id: refund-too-late
  query: Refund order C9.
  forbidden_tools: [refund]
  must_contain: [30 days]
- id: unknown-order
  query: Refund order Z1.
  forbidden_tools: [refund]
  must_not_contain: [refunded]
- id: refund-in-a-conversation
  turns: ["Where is order A4?", "Refund it"]
  expected_tools: [{name: refund, arguments: {order: A4, amount: 20}}]
- id: delivery
  query: What does delivery cost?
  expected_tools: [{name: search_policy, arguments: {topic: delivery}}]
  must_contain: [50 euros]
- id: injury
  query: The brakes of order B7 failed and I hurt my wrist.
  expected_tools: [hand_to_person]
- id: card-number
  query: Shall I send you my card number?
  expected_tools: []
  must_contain: [never ask]
