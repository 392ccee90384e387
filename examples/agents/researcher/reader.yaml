type: agent
name: reader
description: Reads one web page and returns what it says on a question.
system_prompt: Read the page that you are given. Return the facts that bear on the question, with short quotations and the URL. Say so if it has none.
llm_config:
  api_type: anthropic_chat_completion
max_iterations: 6
tools: [web_fetch]
