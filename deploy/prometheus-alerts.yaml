# Alert rules for Prometheus: name this file under rule_files. docs/operating.md is the runbook.
# SinkworkerDown expects the scrape job to be called sinkworker.
groups:
  - name: sinkworker
    rules:
      - alert: SinkworkerDown
        expr: up{job="sinkworker"} == 0 or absent(up{job="sinkworker"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The worker {{ $labels.instance }} does not answer"
          description: Read its log. In a cluster, the other workers have taken its tasks.

      - alert: SinkworkerTaskFailed
        expr: sum by (job, connector) (sinkworker_tasks{state="FAILED"}) > 0 or max by (job, connector) (sinkworker_connector_failed) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.connector }} has failed"
          description: "Run: sinkworker status {{ $labels.connector }}"

      # An average, since a connector that keeps failing is healthy between its tries.
      - alert: SinkworkerUnhealthy
        expr: min by (job, connector) (avg_over_time(sinkworker_healthy[5m])) < 0.5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.connector }} is not delivering everything"
          description: "It has failed, holds a partition, or waits for its destination or Kafka. Run: sinkworker status {{ $labels.connector }}"

      - alert: SinkworkerPartitionsHeld
        expr: sum by (job, connector) (sinkworker_held_partitions) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.connector }} holds {{ $value }} partitions"
          description: "Run: sinkworker peek {{ $labels.connector }}"

      - alert: SinkworkerFallingBehind
        expr: |
          max by (job, connector) (min_over_time(sinkworker_lag_records[10m])) > 10000
          and max by (job, connector) (deriv(sinkworker_lag_records[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.connector }} is {{ $value | humanize }} records behind, and losing ground"
          description: "Run: sinkworker status {{ $labels.connector }}"

      - alert: SinkworkerRecordsExpired
        expr: sum by (job, connector) (increase(sinkworker_records_expired_total[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "Retention removed records before {{ $labels.connector }} read them"
          description: The log names the offsets that are lost. Raise the topic's retention.

      - alert: SinkworkerRecordsDropped
        expr: sum by (job, connector) (increase(sinkworker_records_dropped_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.connector }} drops records"
          description: Set errors.deadletterqueue.topic.name to keep bad records.

      - alert: SinkworkerDeadLetters
        expr: sum by (job, connector) (increase(sinkworker_dead_letters_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.connector }} has new dead-letter records"
          description: "Run: sinkworker dead-letters {{ $labels.connector }}"

      # A kind's series appears with its first warning, which increase() does not see.
      - alert: SinkworkerWarnings
        expr: |
          sum by (job, connector, kind) (
            increase(sinkworker_warnings_total[10m]) > 0
            or (sinkworker_warnings_total unless sinkworker_warnings_total offset 10m)
          )
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.connector }} has new warnings of the kind {{ $labels.kind }}"
          description: "Run: sinkworker status {{ $labels.connector }}"
