# promtool test rules deploy/alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="sangam", instance="busy"}', values: 1x70 0x20 }
      - { series: 'sangam_outage{instance="busy"}', values: 0x90 }
      - { series: 'sangam_outage{instance="stuck"}', values: 1x90 }
      - { series: 'sangam_consumer_lag{instance="busy"}', values: 0+1000x90 }
      - { series: 'sangam_consumer_lag{instance="stuck"}', values: 5x90 }
      - { series: 'sangam_stage_records_total{instance="busy", stage="lid"}', values: 0+100x90 }
      - { series: 'sangam_stage_records_total{instance="busy", stage="own"}', values: 0+100x90 }
      - { series: 'sangam_rejects_total{stage="lid", reason="other_language"}', values: 0+90x90 }
      - { series: 'sangam_rejects_total{stage="own", reason="plugin_failed"}', values: 0+10x90 }
    promql_expr_test:
      - expr: count by (alertname, instance, stage) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - { labels: '{alertname="SangamOutage", instance="stuck"}', value: 1 }
          - { labels: '{alertname="SangamStalled", instance="stuck"}', value: 1 }
          - { labels: '{alertname="SangamFallingBehind"}', value: 1 }
          - { labels: '{alertname="SangamLosingRecords", stage="own"}', value: 1 }
      - expr: count(ALERTS{alertname="SangamDown", alertstate="firing"})
        eval_time: 80m
        exp_samples: [{ labels: "{}", value: 1 }]
