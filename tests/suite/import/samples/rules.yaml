groups:
  - name: api
    interval: 30s
    limit: 100
    labels: {team: shop, severity: ticket}
    rules:
      - record: job:errors:rate5m
        expr: sum by (job) (rate(errors_total[5m]))
      - alert: HighErrorRatio
        expr: |
          job:errors:rate5m
            / sum by (job) (rate(requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: page, version: 1.10, owner: "{{ $labels.team }}"}
        annotations:
          summary: '{{ $labels.job }} fails for {{ $value | humanizePercentage }} of "its" requests'
          description: |
            It costs ${{ $value }} a minute in {{ index $labels "zone" }}.

            {{ with query "up" }}Some are up.{{ end }}
          runbook.url: https://wiki.example.com/errors#${job}
      - alert: HighErrorRatio
        expr: job:errors:rate5m > 100
  - name: machines
    rules:
      - alert: Disk full
        expr: disk_ratio{mount="/"} > 0.95
        for: 90s
        keep_firing_for: 5m
      - alert: Watchdog
        expr: vector(1)
      - alert: Unfinished
        for: 5m
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {name: broker, namespace: monitoring}
spec:
  groups:
    - name: broker
      rules:
        - alert: BrokerMissing
          expr: absent(up{job="broker"} == 1)
          for: 1w
