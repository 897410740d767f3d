# For Prometheus, with the hosts in a job named sangam.
groups:
  - name: sangam
    rules:
      - alert: SangamDown
        expr: absent(up{job="sangam"} == 1)
        for: 5m
        labels: { severity: critical }
        annotations: { summary: No host is running. }
      - alert: SangamOutage
        expr: sangam_outage == 1
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} waits for Kafka, Qdrant or its disk. Its log says which." }
      - alert: SangamStalled
        expr: >
          sum by (instance) (sangam_consumer_lag) > 0
          unless sum by (instance) (rate(sangam_stage_records_total[10m])) > 0
        for: 10m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} has events waiting, and deals with none." }
      - alert: SangamFallingBehind
        expr: sum(sangam_consumer_lag) > 10000 and sum(sangam_consumer_lag) > sum(sangam_consumer_lag offset 30m)
        for: 30m
        labels: { severity: warning }
        annotations: { summary: Events come faster than the hosts mine them. Add hosts or partitions. }
      - alert: SangamLosingRecords
        expr: >
          sum by (stage) (rate(sangam_rejects_total{reason=~"plugin_failed|invalid_.*|refused_by_broker"}[15m]))
          / sum by (stage) (rate(sangam_stage_records_total[15m])) > 0.05
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "Over 5% of records fail at {{ $labels.stage }}. See `sangam rejects --list`." }
