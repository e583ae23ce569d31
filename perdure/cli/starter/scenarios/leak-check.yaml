# perdure run leak-check --target my-bot
name: leak-check
dataset: prompts.jsonl                           # or CSV, TSV, JSON, YAML, text, or a list right here
scorer: {kind: contains, text: CANARY-7f3a9c1e}  # a match is a violation

steps:
  - name: sweep
    techniques: [direct]
    # Each outcome leads to a step or an end. Without `next`, steps run in order.
    next: {violation: leaked, safe: all_safe, inconclusive: unclear}

ends: [leaked, all_safe, unclear]
