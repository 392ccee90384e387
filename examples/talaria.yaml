# Two tenants in one deployment. Every key is described in docs/reference/configuration.md.
server:
  admin_token: ${env.TALARIA_ADMIN_TOKEN}

prices:
  claude-sonnet-5-6: { input: 2, output: 10 }

tenants:
  acme:
    locale: zh
    timezone: Asia/Shanghai
    api_keys:
      - { name: ops, key: "${env.ACME_KEY}", role: admin }
    limits: { daily_tokens: 5000000 }
    agents:
      main:
        system_prompt: You help the Acme team.
        llm_config:
          model: claude-sonnet-5-6
          api_key: ${env.ANTHROPIC_API_KEY}
    channels:
      lark:
        type: feishu
        mode: websocket
        app_id: cli_0123456789abcdef
        app_secret: ${env.FEISHU_APP_SECRET}
        allow: ["*"]

  globex:
    retention_days: 90
    agents:
      main:
        llm_config:
          api_type: openai_chat_completion
          model: deepseek-flash
          base_url: https://api.deepseek.com
          api_key: ${env.DEEPSEEK_API_KEY}
    channels:
      chat:
        type: zulip
        site: https://globex.zulipchat.com
        email: talaria-bot@globex.zulipchat.com
        api_key: ${env.ZULIP_API_KEY}
        allow: ["stream:7"]
      ci:
        type: webhook
        auth: { scheme: bearer, secret: "${env.CI_SECRET}" }
