# Explains each group of alerts in a thread of its own, in a Feishu chat. In Alertmanager:
#
#   receivers:
#     - name: talaria
#       webhook_configs:
#         - url: https://HOST/hooks/acme/alerts
#           max_alerts: 20
#           http_config:
#             authorization: { credentials: THE_SECRET }
tenants:
  acme:
    agents:
      main:
        llm_config:
          model: claude-sonnet-5-6
          api_key: ${env.ANTHROPIC_API_KEY}
    channels:
      lark:
        type: feishu
        mode: websocket
        app_id: ${env.FEISHU_APP_ID}
        app_secret: ${env.FEISHU_APP_SECRET}
        allow: ["*"]
      alerts:
        type: webhook
        auth:
          scheme: bearer
          secret: ${env.ALERTS_SECRET}
        deliver_to:
          channel: lark
          chat: ${env.ALERTS_CHAT}
          thread_template: "{{ body.groupKey }}"
        template: |
          {% for alert in body.alerts %}
          {% set notes = alert.annotations or {} %}
          **{{ alert.status | upper }}: {{ alert.labels.alertname }}** on {{ alert.labels.instance or "an unknown instance" }}, since {{ alert.startsAt }}
          {{ notes.summary or notes.description or "" }}
          {% endfor %}
          {% if body.truncatedAlerts %}
          And {{ body.truncatedAlerts }} more.
          {% endif %}
        # Alertmanager sends no delivery id. This key drops its retries, and its reminders of an unchanged group.
        # Alerts past max_alerts show only in their count, so the count is part of the key.
        idempotency_template: |
          {{ body.groupKey }} {{ body.truncatedAlerts }}
          {% for alert in body.alerts %}{{ alert.fingerprint }} {{ alert.status }} {{ alert.startsAt }} {% endfor %}
