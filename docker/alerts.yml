# Prometheus's alerting rules for a run. A dead server reports no alarm, so it needs a rule of its own.
groups:
  - name: spar
    rules:
      - alert: SparAlarm
        expr: spar_alarm == 1
        annotations:
          summary: "{{ $labels.instance }} has the alarm {{ $labels.kind }}; spar status gives its cause"
      - alert: SparServerDown
        expr: up{job="spar"} == 0
        for: 1m
        annotations:
          summary: "{{ $labels.instance }} does not answer; unless its run has ended, see its log"
