# Example Prometheus rules for `pushpace serve`. docs/server.md lists the metrics.
groups:
  - name: pushpace
    rules:
      - alert: PushpaceDown
        expr: up{job="pushpace"} == 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."

      - alert: PushpaceHalted
        expr: max by (project) (pushpace_workers_halted) > 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "Sending for {{ $labels.project }} has halted. The dashboard and `pushpace doctor` give the cause."

      - alert: PushpaceStoreDown
        expr: pushpace_store_up == 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} cannot read its store, so it takes and sends nothing."

      - alert: PushpaceFcmFailing
        expr: count by (project) (pushpace_phase{phase=~"unreachable|outage"}) > 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "FCM is unreachable or failing for {{ $labels.project }}. Messages are kept and retried."

      - alert: PushpaceUrgentBacklog
        expr: max by (project) (min_over_time(pushpace_backlog{lane="urgent"}[2m])) > 1000
        labels: { severity: page }
        annotations:
          summary: "Urgent messages for {{ $labels.project }} are waiting. By default they expire after 5 minutes."

      - alert: PushpaceBacklogNearlyFull
        expr: max by (project) (pushpace_singles_pending / pushpace_singles_limit) > 0.8
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "Callers of {{ $labels.project }} will soon get 429."

      - alert: PushpaceApnsKeyRefused
        expr: |
          (sum by (project) (increase(pushpace_fcm_refusals_total{reason="THIRD_PARTY_AUTH_ERROR"}[10m])) >= 10)
            / sum by (project) (increase(pushpace_fcm_requests_total[10m])) > 0.01
        labels: { severity: page }
        annotations:
          summary: "Apple or a browser refuses the APNs or web push key of {{ $labels.project }}. Replace it in the Firebase console."

      # This one also covers campaigns whose senders are not scraped, such as `pushpace send`.
      - alert: PushpaceCampaignsFailing
        expr: |
          (max by (project) (sum without (outcome) (increase(pushpace_campaign_recipients_total{outcome=~"failed|expired|unknown"}[10m]))) >= 10)
            / max by (project) (sum without (outcome) (increase(pushpace_campaign_recipients_total{outcome!~"skipped|cancelled"}[10m]))) > 0.05
        labels: { severity: page }
        annotations:
          summary: "Over 5% of the recipients of campaigns for {{ $labels.project }} end as failed, expired or unknown. `pushpace status ID` says why."

      - alert: PushpaceMessagesGivenUp
        expr: |
          max by (project) (sum without (outcome) (rate(pushpace_singles_total{outcome=~"failed|expired|unknown"}[10m])))
            / max by (project) (sum without (outcome) (rate(pushpace_singles_total[10m]))) > 0.01
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: "Over 1% of the single sends for {{ $labels.project }} end as failed, expired or unknown."

      - alert: PushpaceThrottled
        expr: |
          sum by (project) (rate(pushpace_fcm_throttled_total[5m]))
            / sum by (project) (rate(pushpace_fcm_requests_total[5m])) > 0.01
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: "FCM answers {{ $labels.project }} with 429. Check the quota, and who else uses it."

      - alert: PushpaceFcmSlow
        expr: histogram_quantile(0.95, sum by (project, le) (rate(pushpace_fcm_latency_seconds_bucket[5m]))) > 0.5
        for: 30m
        labels: { severity: ticket }
        annotations:
          summary: "FCM's p95 for {{ $labels.project }} is over 500 ms."

      - alert: PushpaceCampaignHalted
        expr: max by (project) (pushpace_campaigns{state="halted"}) > 0
        labels: { severity: ticket }
        annotations:
          summary: "A campaign of {{ $labels.project }} has halted, and waits to be resumed or cancelled."

      - alert: PushpaceLeftPaused
        expr: max by (project) (pushpace_paused) == 1
        for: 30m
        labels: { severity: ticket }
        annotations:
          summary: "Everything for {{ $labels.project }} is still paused by hand."

      - alert: PushpaceStoreNearlyFull
        expr: max(pushpace_store_bytes / pushpace_store_cap_bytes) > 0.8
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: "The store is near its limit, past which new work is refused."

      - alert: PushpaceRolledBack
        expr: count by (project) (pushpace_rollout_phase{phase="rolled-back"}) > 0
        labels: { severity: ticket }
        annotations:
          summary: "The rollout for {{ $labels.project }} has gone back, and waits for a person."

      - alert: PushpaceWebhookDown
        expr: max by (project, webhook) (pushpace_webhook_wait_seconds) > 300
        labels: { severity: ticket }
        annotations:
          summary: "Webhook {{ $labels.webhook }} has not taken an event of {{ $labels.project }} for 5 minutes. Events are kept for four days."

      - alert: PushpaceWebhookDropping
        expr: increase(pushpace_webhook_events_total{result="dropped"}[15m]) > 0
        labels: { severity: ticket }
        annotations:
          summary: "Webhook {{ $labels.webhook }} has lost events. GET /api/dead-tokens?since= recovers the dead tokens."
