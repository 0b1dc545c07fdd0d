rule_files: [alerts.yml]

tests:
  - name: one instance of two is enough, and none is not
    interval: 1m
    input_series:
      - { series: 'up{job="holdfast-stock", instance="a"}', values: 0x20 }
      - { series: 'up{job="holdfast-stock", instance="b"}', values: 1x9 0x10 }
    alert_rule_test:
      - { alertname: HoldfastDown, eval_time: 9m }
      - alertname: HoldfastDown
        eval_time: 13m
        exp_alerts:
          - exp_labels: { severity: critical, job: holdfast-stock }
            exp_annotations:
              summary: No instance of holdfast-stock answers.
              action: Read its log. A start that was refused names the setting.

  - name: no target at all
    interval: 1m
    alert_rule_test:
      - alertname: HoldfastDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No instance of any Holdfast program answers.
              action: Read its log. A start that was refused names the setting.

  - name: a short wait passes, and a long one alerts
    interval: 1m
    input_series:
      - { series: 'holdfast_ready{consumer="stock", instance="a:9464"}', values: 0x3 1x3 0x10 }
    alert_rule_test:
      - { alertname: HoldfastNotReady, eval_time: 10m }
      - alertname: HoldfastNotReady
        eval_time: 14m
        exp_alerts:
          - exp_labels: { severity: critical, consumer: stock, instance: "a:9464" }
            exp_annotations: { summary: "stock can't work on a:9464.", action: "curl http://a:9464/readyz" }

  - name: lag adds up over partitions, and is fine while it falls
    interval: 1m
    input_series:
      - { series: 'holdfast_lag{consumer="stock", partition="0"}', values: 6000x20 }
      - { series: 'holdfast_lag{consumer="stock", partition="1"}', values: 6000x20 }
      - { series: 'holdfast_lag{consumer="rebuild", partition="0"}', values: 900000-10000x20 }
    alert_rule_test:
      - alertname: HoldfastFallingBehind
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, consumer: stock }
            exp_annotations:
              summary: stock is 12k records behind, and not catching up.
              action: holdfast status --consumer stock

  - name: instances don't multiply the parked events, and held ones are not parked
    interval: 1m
    input_series:
      - { series: 'holdfast_unsettled{consumer="stock", instance="a", state="parked", reason="invalid"}', values: 3x10 }
      - { series: 'holdfast_unsettled{consumer="stock", instance="b", state="parked", reason="invalid"}', values: 3x10 }
      - { series: 'holdfast_unsettled{consumer="stock", instance="a", state="parked", reason="conflict"}', values: 0x10 }
      - { series: 'holdfast_unsettled{consumer="stock", instance="a", state="held", reason="predecessor"}', values: 9x10 }
    alert_rule_test:
      - alertname: HoldfastEventsParked
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, consumer: stock, reason: invalid }
            exp_annotations:
              summary: "stock has parked events as invalid: 3."
              action: holdfast list --consumer stock --state parked --reason invalid

  - name: a key is stuck while lag is 0
    interval: 1m
    input_series:
      - { series: 'holdfast_lag{consumer="stock", partition="0"}', values: 0x20 }
      - { series: 'holdfast_unsettled_oldest_age_seconds{consumer="stock", state="held"}', values: 0+60x20 }
      - { series: 'holdfast_unsettled_oldest_age_seconds{consumer="audit", state="parked"}', values: 9000+60x20 }
    alert_rule_test:
      - { alertname: HoldfastKeysStuck, eval_time: 15m }
      - alertname: HoldfastKeysStuck
        eval_time: 18m
        exp_alerts:
          - exp_labels: { severity: critical, consumer: stock }
            exp_annotations:
              summary: An event of stock has waited for 18m 0s.
              action: holdfast status --consumer stock

  - name: one failure in ten alerts, and one in a thousand doesn't
    interval: 1m
    input_series:
      - { series: 'holdfast_events_total{consumer="stock", outcome="applied"}', values: 0+90x20 }
      - { series: 'holdfast_events_total{consumer="stock", outcome="retrying", reason="failed"}', values: 0+10x20 }
      - { series: 'holdfast_events_total{consumer="audit", outcome="applied"}', values: 0+999x20 }
      - { series: 'holdfast_events_total{consumer="audit", outcome="retrying", reason="failed"}', values: 0+1x20 }
    alert_rule_test:
      - alertname: HoldfastHandlersFailing
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, consumer: stock }
            exp_annotations:
              summary: 10% of the handler runs of stock fail.
              action: holdfast list --consumer stock --reason failed

  - name: a refused message is not also a stalled outbox
    interval: 1m
    input_series:
      - { series: 'holdfast_outbox_unsendable{job="refused"}', values: 2x10 }
      - { series: 'holdfast_outbox_oldest_age_seconds{job="refused"}', values: 0+60x10 }
      - { series: 'holdfast_outbox_unsendable{job="stalled"}', values: 0x10 }
      - { series: 'holdfast_outbox_oldest_age_seconds{job="stalled"}', values: 0+60x10 }
    alert_rule_test:
      - alertname: HoldfastOutboxUnsendable
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical, job: refused }
            exp_annotations:
              summary: "Kafka refuses outbox messages of refused: 2. Their keys wait."
              action: holdfast outbox list
      - alertname: HoldfastOutboxStalled
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical, job: stalled }
            exp_annotations:
              summary: An outbox message of stalled has waited for 8m 0s.
              action: Check that the relay can reach Kafka. Its log says what it waits for.
