# Put the address of your copy of the docs before each runbook_url.
groups:
  - name: compass-alerts
    rules:
      # 14.4 and 6 times the 1% that the objective allows. A few slow posts at night are no trend.
      - alert: CompassFanoutSlow
        expr: |
          fleet:compass_fanout_slow:ratio_rate1h > 0.144
          and fleet:compass_fanout_slow:ratio_rate5m > 0.144
          and fleet:compass_fanout_latency_seconds_count:increase1h > 100
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "Fan-out is using up a month's latency budget in two days."
          runbook_url: docs/operate/runbook.md#compassfanoutslow

      - alert: CompassFanoutOftenSlow
        expr: |
          fleet:compass_fanout_slow:ratio_rate6h > 0.06
          and fleet:compass_fanout_slow:ratio_rate30m > 0.06
          and fleet:compass_fanout_latency_seconds_count:increase1h > 100
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "Fan-out is using up a month's latency budget in five days."
          runbook_url: docs/operate/runbook.md#compassfanoutoftenslow

      - alert: CompassRoutingStuck
        expr: max(compass_oldest_unrouted_seconds) > 30
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "A message has waited {{ $value | humanizeDuration }} for routing."
          runbook_url: docs/operate/runbook.md#compassroutingstuck

      - alert: CompassWorkStalled
        expr: max by (stage) (compass_stalled_seconds) > 30
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "The {{ $labels.stage }} stage has stood still for {{ $value | humanizeDuration }}."
          runbook_url: docs/operate/runbook.md#compassworkstalled

      - alert: CompassMessageSetAside
        expr: max(compass_set_aside_messages) > 0
        labels: {severity: page}
        annotations:
          summary: "{{ $value }} message(s) failed routing and reach nobody."
          runbook_url: docs/operate/runbook.md#compassmessagesetaside

      - alert: CompassSweeperSilent
        expr: |
          max(duty:compass_sweeper_silence_seconds:min) > 60
          or absent(compass_sweeper_last_success_timestamp_seconds)
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "A sweeper duty has not finished anywhere for over a minute."
          runbook_url: docs/operate/runbook.md#compasssweepersilent

      - alert: CompassLagGrowing
        expr: |
          state:compass_cursor_lag_messages:max{state="listening"} > 1000
          and state:compass_cursor_lag_messages:max{state="listening"}
            > 1.1 * state:compass_cursor_lag_messages:max{state="listening"} offset 10m
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "Listening agents are {{ $value }} messages behind, and losing ground."
          runbook_url: docs/operate/runbook.md#compasslaggrowing

      - alert: CompassSweeperIsRouting
        expr: fleet:compass_routed_by_sweeper:ratio_rate5m > 0.25
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "The sweeper routes {{ $value | humanizePercentage }} of the messages, seconds late."
          runbook_url: docs/operate/runbook.md#compasssweeperisrouting

      - alert: CompassQueueBacklog
        expr: queue:compass_queue_depth:max{queue!="wake"} > 500
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $value }} tasks wait in the {{ $labels.queue }} queue."
          runbook_url: docs/operate/runbook.md#compassqueuebacklog

      - alert: CompassWakeUpsStuck
        expr: |
          queue:compass_queue_depth:max{queue="wake"} > 0
          unless on () sum(rate(compass_worker_tasks_total{task="wake"}[5m])) > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "Wake-ups are due, and no waker makes them."
          runbook_url: docs/operate/runbook.md#compasswakeupsstuck

      - alert: CompassStoreDown
        expr: max by (store) (compass_store_up) == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "No sweeper can reach {{ $labels.store }}."
          runbook_url: docs/operate/runbook.md#compassstoredown

      # CompassSweeperSilent covers the sweeper, and a fleet may have no waker or web node.
      - alert: CompassServiceMissing
        expr: |
          absent(service:compass_ready:count{service="api"})
          or absent(service:compass_ready:count{service="worker"})
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "No {{ $labels.service }} is ready."
          runbook_url: docs/operate/runbook.md#compassservicemissing

      - alert: CompassInstanceUnready
        expr: up{job="compass"} == 0 or compass_ready == 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "The {{ $labels.service }} at {{ $labels.instance }} is down or not ready."
          runbook_url: docs/operate/runbook.md#compassinstanceunready

      - alert: CompassRpcErrors
        expr: fleet:compass_rpc_errors:ratio_rate5m > 0.02
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $value | humanizePercentage }} of RPCs fail through Compass's fault."
          runbook_url: docs/operate/runbook.md#compassrpcerrors

      - alert: CompassJobsWaiting
        expr: max(compass_oldest_job_seconds) > 900
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "A job has waited over 15 minutes for a worker."
          runbook_url: docs/operate/runbook.md#compassjobswaiting

      - alert: CompassMessagesHeld
        expr: |
          max(compass_parked_messages) > max(compass_parked_messages offset 1h) + 100
          or max(compass_paused_messages{reason="hop_budget"})
            > max(compass_paused_messages{reason="hop_budget"} offset 1h) + 100
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "Over 100 more messages are parked, or held as a loop, than an hour ago."
          runbook_url: docs/operate/runbook.md#compassmessagesheld
