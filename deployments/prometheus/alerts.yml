# Every instance of a consumer reports all of its unsettled events, hence max.
# Each reports the lag of its own partitions, and counts its own outcomes, hence sum.
groups:
  - name: holdfast
    rules:
      - alert: HoldfastDown
        expr: max by (job) (up{job=~"holdfast.*"}) == 0 or absent(up{job=~"holdfast.*"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No instance of {{ or $labels.job "any Holdfast program" }} answers.
          action: Read its log. A start that was refused names the setting.

      - alert: HoldfastNotReady
        expr: min by (consumer, instance) (holdfast_ready) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.consumer }} can't work on {{ $labels.instance }}."
          action: curl http://{{ $labels.instance }}/readyz

      - alert: HoldfastFallingBehind
        expr: |
          sum by (consumer) (holdfast_lag) > 10000
          and sum by (consumer) (holdfast_lag) >= sum by (consumer) (holdfast_lag offset 5m)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.consumer }} is {{ $value | humanize }} records behind, and not catching up."
          action: holdfast status --consumer {{ $labels.consumer }}

      - alert: HoldfastEventsParked
        expr: max by (consumer, reason) (holdfast_unsettled{state="parked"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.consumer }} has parked events as {{ $labels.reason }}: {{ $value | humanize }}."
          action: holdfast list --consumer {{ $labels.consumer }} --state parked --reason {{ $labels.reason }}

      - alert: HoldfastKeysStuck
        expr: max by (consumer) (holdfast_unsettled_oldest_age_seconds{state=~"held|retrying"}) > 900
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: An event of {{ $labels.consumer }} has waited for {{ $value | humanizeDuration }}.
          action: holdfast status --consumer {{ $labels.consumer }}

      - alert: HoldfastHandlersFailing
        expr: |
          sum by (consumer) (rate(holdfast_events_total{reason="failed"}[5m]))
          / sum by (consumer) (rate(holdfast_events_total{outcome=~"applied|retrying|parked"}[5m])) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the handler runs of {{ $labels.consumer }} fail."
          action: holdfast list --consumer {{ $labels.consumer }} --reason failed

      - alert: HoldfastOutboxUnsendable
        expr: max by (job) (holdfast_outbox_unsendable) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Kafka refuses outbox messages of {{ $labels.job }}: {{ $value | humanize }}. Their keys wait."
          action: holdfast outbox list

      - alert: HoldfastOutboxStalled
        expr: |
          max by (job) (holdfast_outbox_oldest_age_seconds) > 300
          unless max by (job) (holdfast_outbox_unsendable) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: An outbox message of {{ $labels.job }} has waited for {{ $value | humanizeDuration }}.
          action: Check that the relay can reach Kafka. Its log says what it waits for.
