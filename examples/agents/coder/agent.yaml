# Works on the code in the current directory:
#   talaria chat -c examples/agents/coder/agent.yaml
# Under `talaria serve`, also choose a `shell` mode.
type: agent
name: coder
description: Reads, changes and tests the code in its workspace.
system_prompt: ./prompt.md
system_prompt_type: jinja
context:
  checks: [the tests, the linter]
llm_config:
  api_type: anthropic_chat_completion # the key comes from ANTHROPIC_API_KEY
  max_tokens: 16000
max_iterations: 60
tools:
  - read_file
  - write_file
  - replace
  - apply_patch
  - list_directory
  - glob
  - search_file_content
  - run_shell_command
  - write_todos
  - ask_user
  - name: outline
    yaml_path: ./tools/outline.yaml
    binding: ./tools/outline.js:outline
middlewares:
  - import: LongToolOutputMiddleware
    params: { max_output_chars: 20000, bypass_tool_names: [read_file] }
