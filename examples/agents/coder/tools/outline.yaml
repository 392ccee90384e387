type: tool
name: outline
description: List the headings of a Markdown text, indented by level.
input_schema:
  type: object
  properties:
    markdown: { type: string }
    depth: { type: integer, minimum: 1, maximum: 6, description: The deepest level to list. }
  required: [markdown]
  additionalProperties: false
