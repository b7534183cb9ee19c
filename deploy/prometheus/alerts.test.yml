# promtool test rules alerts.test.yml
rule_files: [recording.yml, alerts.yml]
evaluation_interval: 1m
group_eval_order: [compass-latency, compass-fleet, compass-alerts]

tests:
  - name: a fifth of hand-overs are slow
    interval: 1m
    input_series:
      - series: compass_fanout_latency_seconds_bucket{kind="deliver",recipient="ready",le="0.25"}
        values: 0+80x30
      - series: compass_fanout_latency_seconds_count{kind="deliver",recipient="ready"}
        values: 0+100x30
    alert_rule_test:
      - eval_time: 5m
        alertname: CompassFanoutSlow
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: Fan-out is using up a month's latency budget in two days.
              runbook_url: docs/operate/runbook.md#compassfanoutslow

  - name: a tenth are slow, which is a ticket
    interval: 1m
    input_series:
      - series: compass_fanout_latency_seconds_bucket{kind="deliver",recipient="ready",le="0.25"}
        values: 0+90x30
      - series: compass_fanout_latency_seconds_count{kind="deliver",recipient="ready"}
        values: 0+100x30
    alert_rule_test:
      - {eval_time: 20m, alertname: CompassFanoutSlow, exp_alerts: []}
      - eval_time: 20m
        alertname: CompassFanoutOftenSlow
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: Fan-out is using up a month's latency budget in five days.
              runbook_url: docs/operate/runbook.md#compassfanoutoftenslow

  - name: waiting for agents is not held against Compass
    interval: 1m
    input_series:
      - series: compass_fanout_latency_seconds_bucket{kind="deliver",recipient="ready",le="0.25"}
        values: 0+100x30
      - series: compass_fanout_latency_seconds_count{kind="deliver",recipient="ready"}
        values: 0+100x30
      - series: compass_fanout_latency_seconds_bucket{kind="deliver",recipient="waited",le="0.25"}
        values: 0+0x30
      - series: compass_fanout_latency_seconds_count{kind="deliver",recipient="waited"}
        values: 0+1000x30
    alert_rule_test:
      - {eval_time: 20m, alertname: CompassFanoutSlow, exp_alerts: []}
      - {eval_time: 20m, alertname: CompassFanoutOftenSlow, exp_alerts: []}

  - name: a few slow posts on a quiet fleet
    interval: 1m
    input_series:
      - series: compass_fanout_latency_seconds_bucket{kind="deliver",recipient="ready",le="0.25"}
        values: 0+0x30
      - series: compass_fanout_latency_seconds_count{kind="deliver",recipient="ready"}
        values: 0+1x30
    alert_rule_test:
      - {eval_time: 20m, alertname: CompassFanoutSlow, exp_alerts: []}

  - name: routing stops
    interval: 1m
    input_series:
      - series: compass_oldest_unrouted_seconds
        values: 2 2 60 120
    alert_rule_test:
      - {eval_time: 1m, alertname: CompassRoutingStuck, exp_alerts: []}
      - eval_time: 3m
        alertname: CompassRoutingStuck
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: A message has waited 2m 0s for routing.
              runbook_url: docs/operate/runbook.md#compassroutingstuck

  - name: one agent is handed nothing
    interval: 1m
    input_series:
      - series: compass_stalled_seconds{stage="hand_over"}
        values: 0 2 60 120
      - series: compass_stalled_seconds{stage="leases"}
        values: 1 2 1 2
    alert_rule_test:
      - {eval_time: 1m, alertname: CompassWorkStalled, exp_alerts: []}
      - eval_time: 3m
        alertname: CompassWorkStalled
        exp_alerts:
          - exp_labels: {severity: page, stage: hand_over}
            exp_annotations:
              summary: The hand_over stage has stood still for 2m 0s.
              runbook_url: docs/operate/runbook.md#compassworkstalled

  - name: two sweepers see one set-aside message
    interval: 1m
    input_series:
      - series: compass_set_aside_messages{instance="a"}
        values: 0 1 0
      - series: compass_set_aside_messages{instance="b"}
        values: 0 1 0
    alert_rule_test:
      - {eval_time: 0m, alertname: CompassMessageSetAside, exp_alerts: []}
      - eval_time: 1m
        alertname: CompassMessageSetAside
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: 1 message(s) failed routing and reach nobody.
              runbook_url: docs/operate/runbook.md#compassmessagesetaside
      - {eval_time: 2m, alertname: CompassMessageSetAside, exp_alerts: []}

  - name: one duty stops while another goes on
    interval: 1m
    input_series:
      - series: compass_sweeper_last_success_timestamp_seconds{duty="prune"}
        values: 0+60x10
      - series: compass_sweeper_last_success_timestamp_seconds{duty="lapse_turns"}
        values: 0 60 120x8
    alert_rule_test:
      - {eval_time: 2m, alertname: CompassSweeperSilent, exp_alerts: []}
      - eval_time: 6m
        alertname: CompassSweeperSilent
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: A sweeper duty has not finished anywhere for over a minute.
              runbook_url: docs/operate/runbook.md#compasssweepersilent

  - name: one working sweeper is enough
    interval: 1m
    input_series:
      - series: compass_sweeper_last_success_timestamp_seconds{duty="prune",instance="a"}
        values: 0+60x10
      - series: compass_sweeper_last_success_timestamp_seconds{duty="prune",instance="b"}
        values: 0x10
    alert_rule_test:
      - {eval_time: 6m, alertname: CompassSweeperSilent, exp_alerts: []}

  - name: there is no sweeper and no ready worker
    interval: 1m
    input_series:
      - series: compass_ready{service="api",instance="a"}
        values: 1x10
      - series: compass_ready{service="worker",instance="b"}
        values: 0x10
      - series: up{job="compass",service="web",instance="c"}
        values: 0x10
    alert_rule_test:
      - eval_time: 2m
        alertname: CompassSweeperSilent
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: A sweeper duty has not finished anywhere for over a minute.
              runbook_url: docs/operate/runbook.md#compasssweepersilent
      - eval_time: 2m
        alertname: CompassServiceMissing
        exp_alerts:
          - exp_labels: {severity: page, service: worker}
            exp_annotations:
              summary: No worker is ready.
              runbook_url: docs/operate/runbook.md#compassservicemissing
      - {eval_time: 2m, alertname: CompassInstanceUnready, exp_alerts: []}
      - eval_time: 6m
        alertname: CompassInstanceUnready
        exp_alerts:
          - exp_labels: {severity: ticket, service: worker, instance: b}
            exp_annotations:
              summary: The worker at b is down or not ready.
              runbook_url: docs/operate/runbook.md#compassinstanceunready
          - exp_labels: {severity: ticket, job: compass, service: web, instance: c}
            exp_annotations:
              summary: The web at c is down or not ready.
              runbook_url: docs/operate/runbook.md#compassinstanceunready

  - name: listening agents fall behind
    interval: 1m
    input_series:
      - series: compass_cursor_lag_messages{state="listening"}
        values: 0+500x30
    alert_rule_test:
      - eval_time: 30m
        alertname: CompassLagGrowing
        exp_alerts:
          - exp_labels: {severity: ticket, state: listening}
            exp_annotations:
              summary: Listening agents are 15000 messages behind, and losing ground.
              runbook_url: docs/operate/runbook.md#compasslaggrowing

  - name: lag is level, or belongs to absent agents
    interval: 1m
    input_series:
      - series: compass_cursor_lag_messages{state="listening"}
        values: 5000x30
      - series: compass_cursor_lag_messages{state="absent"}
        values: 0+500x30
    alert_rule_test:
      - {eval_time: 30m, alertname: CompassLagGrowing, exp_alerts: []}

  - name: the sweeper takes over the routing
    interval: 1m
    input_series:
      - series: compass_sweeper_handled_total{duty="route_overdue"}
        values: 0x10 50+50x15
      - series: compass_routed_messages_total
        values: 0+100x26
    alert_rule_test:
      - {eval_time: 10m, alertname: CompassSweeperIsRouting, exp_alerts: []}
      - eval_time: 22m
        alertname: CompassSweeperIsRouting
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: The sweeper routes 50% of the messages, seconds late.
              runbook_url: docs/operate/runbook.md#compasssweeperisrouting

  - name: queues fill with no waker
    interval: 1m
    input_series:
      - series: compass_queue_depth{queue="route"}
        values: 600x10
      - series: compass_queue_depth{queue="replay"}
        values: 20x10
      - series: compass_queue_depth{queue="wake"}
        values: 3x10
    alert_rule_test:
      - eval_time: 6m
        alertname: CompassQueueBacklog
        exp_alerts:
          - exp_labels: {severity: ticket, queue: route}
            exp_annotations:
              summary: 600 tasks wait in the route queue.
              runbook_url: docs/operate/runbook.md#compassqueuebacklog
      - eval_time: 6m
        alertname: CompassWakeUpsStuck
        exp_alerts:
          - exp_labels: {severity: ticket, queue: wake}
            exp_annotations:
              summary: Wake-ups are due, and no waker makes them.
              runbook_url: docs/operate/runbook.md#compasswakeupsstuck

  - name: a busy waker
    interval: 1m
    input_series:
      - series: compass_queue_depth{queue="wake"}
        values: 3x10
      - series: compass_worker_tasks_total{task="wake"}
        values: 0+5x10
    alert_rule_test:
      - {eval_time: 8m, alertname: CompassWakeUpsStuck, exp_alerts: []}

  - name: Redis is down, and one sweeper alone has lost PostgreSQL
    interval: 1m
    input_series:
      - series: compass_store_up{store="redis",instance="a"}
        values: 0x5
      - series: compass_store_up{store="postgresql",instance="a"}
        values: 0x5
      - series: compass_store_up{store="postgresql",instance="b"}
        values: 1x5
    alert_rule_test:
      - eval_time: 2m
        alertname: CompassStoreDown
        exp_alerts:
          - exp_labels: {severity: page, store: redis}
            exp_annotations:
              summary: No sweeper can reach redis.
              runbook_url: docs/operate/runbook.md#compassstoredown

  - name: only the server's errors count
    interval: 1m
    input_series:
      - series: compass_rpcs_total{method="PostMessage",code="OK"}
        values: 0+50x10
      - series: compass_rpcs_total{method="PostMessage",code="NOT_FOUND"}
        values: 0+40x10
      - series: compass_rpcs_total{method="PostMessage",code="INTERNAL"}
        values: 0+10x10
      - series: compass_rpcs_total{method="Listen",code="UNAVAILABLE"}
        values: 0+500x10
    alert_rule_test:
      - eval_time: 8m
        alertname: CompassRpcErrors
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: 10% of RPCs fail through Compass's fault.
              runbook_url: docs/operate/runbook.md#compassrpcerrors

  - name: a queue has no free worker
    interval: 1m
    input_series:
      - series: compass_oldest_job_seconds
        values: 0+60x30
    alert_rule_test:
      - {eval_time: 15m, alertname: CompassJobsWaiting, exp_alerts: []}
      - eval_time: 25m
        alertname: CompassJobsWaiting
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: A job has waited over 15 minutes for a worker.
              runbook_url: docs/operate/runbook.md#compassjobswaiting

  - name: parked messages pile up
    interval: 1m
    input_series:
      - series: compass_parked_messages
        values: 500x70 900x20
    alert_rule_test:
      - {eval_time: 69m, alertname: CompassMessagesHeld, exp_alerts: []}
      - eval_time: 80m
        alertname: CompassMessagesHeld
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: Over 100 more messages are parked, or held as a loop, than an hour ago.
              runbook_url: docs/operate/runbook.md#compassmessagesheld

  - name: a loop is held
    interval: 1m
    input_series:
      - series: compass_paused_messages{reason="hop_budget"}
        values: 0x70 200x20
    alert_rule_test:
      - eval_time: 80m
        alertname: CompassMessagesHeld
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: Over 100 more messages are parked, or held as a loop, than an hour ago.
              runbook_url: docs/operate/runbook.md#compassmessagesheld
