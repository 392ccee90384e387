# Answers a question from the web, with readers that work side by side:
#   talaria chat -c examples/agents/researcher/agent.yaml -m "How do tidal barrages affect fish?"
type: agent
name: researcher
description: Researches a question and writes a report with sources.
system_prompt: |
  You research questions. Today is {{ date }}.

  Search first, then give each promising page to a reader, several at a time, saying what to look for.
  Save a report as report.md, with a link for every claim, and say where the sources disagree.
  Reply with the finding in a few sentences.
llm_config:
  api_type: anthropic_chat_completion # the key comes from ANTHROPIC_API_KEY
tools: [web_search, write_file, read_file, write_todos]
# Choose one:
# web_search: { provider: searxng, url: "http://localhost:8888" }
# web_search: { provider: brave, api_key: "${env.BRAVE_API_KEY}" }
max_running_subagents: 3
sub_agents:
  - { name: reader, config_path: ./reader.yaml }
