# Summarises each new pull request in a Zulip topic.
# In the repository's webhook settings: URL https://HOST/hooks/acme/github, content type application/json,
# the same secret as below, and the event "Pull requests".
tenants:
  acme:
    agents:
      main:
        llm_config:
          model: claude-sonnet-5-6
          api_key: ${env.ANTHROPIC_API_KEY}
    channels:
      chat:
        type: zulip
        site: ${env.ZULIP_SITE}
        email: ${env.ZULIP_EMAIL}
        api_key: ${env.ZULIP_API_KEY}
        allow: ["*"]
      github:
        type: webhook
        auth:
          scheme: github
          secret: ${env.GITHUB_WEBHOOK_SECRET}
        deliver_to: { channel: chat, stream: 7, topic: pull requests }
        # Pings, drafts and other actions render nothing, and so start no turn.
        template: |
          {% if body.pull_request and body.action in ["opened", "reopened", "ready_for_review"] and not body.pull_request.draft %}
          {% set pr = body.pull_request %}
          Pull request to summarise: {{ body.repository.full_name }}#{{ pr.number }} by {{ pr.user.login }}
          {{ pr.title }} (+{{ pr.additions }} -{{ pr.deletions }} in {{ pr.changed_files }} files)
          {{ pr.html_url }}

          {{ (pr.body or "No description.")[:4000] }}
          {% endif %}
