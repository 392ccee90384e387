# This agent has neither memory nor skills. Give with.yaml and without.yaml the same llm_config.
name: without-learning
system_prompt: You help the staff of a small company. If you do not know something, say so.
llm_config:
  api_type: anthropic_chat_completion # the key comes from ANTHROPIC_API_KEY
tools: []
memory:
  thread_scoped: false
  review_every: 0 # a background review would make the runs depend on timing
