groups:
  - name: compass-latency
    rules:
      - record: kind_recipient_le:compass_fanout_latency_seconds_bucket:rate5m
        expr: |
          sum by (kind, recipient, le) (rate(compass_fanout_latency_seconds_bucket[5m]))
      - record: stage_kind_le:compass_fanout_stage_seconds_bucket:rate5m
        expr: |
          sum by (stage, kind, le) (rate(compass_fanout_stage_seconds_bucket[5m]))

      # The objective: 99% of hand-overs to a ready agent come within 250 ms of the post.
      - record: fleet:compass_fanout_slow:ratio_rate5m
        expr: |
          1 - sum(rate(compass_fanout_latency_seconds_bucket{recipient="ready",le="0.25"}[5m]))
            / sum(rate(compass_fanout_latency_seconds_count{recipient="ready"}[5m]))
      - record: fleet:compass_fanout_slow:ratio_rate30m
        expr: |
          1 - sum(rate(compass_fanout_latency_seconds_bucket{recipient="ready",le="0.25"}[30m]))
            / sum(rate(compass_fanout_latency_seconds_count{recipient="ready"}[30m]))
      - record: fleet:compass_fanout_slow:ratio_rate1h
        expr: |
          1 - sum(rate(compass_fanout_latency_seconds_bucket{recipient="ready",le="0.25"}[1h]))
            / sum(rate(compass_fanout_latency_seconds_count{recipient="ready"}[1h]))
      - record: fleet:compass_fanout_slow:ratio_rate6h
        expr: |
          1 - sum(rate(compass_fanout_latency_seconds_bucket{recipient="ready",le="0.25"}[6h]))
            / sum(rate(compass_fanout_latency_seconds_count{recipient="ready"}[6h]))
      - record: fleet:compass_fanout_latency_seconds_count:increase1h
        expr: |
          sum(increase(compass_fanout_latency_seconds_count{recipient="ready"}[1h]))

  - name: compass-fleet
    rules:
      - record: service:compass_ready:count
        expr: |
          count by (service) (compass_ready == 1)
      # Every sweeper reports the whole fleet, so these take the maximum.
      - record: queue:compass_queue_depth:max
        expr: |
          max by (queue) (compass_queue_depth)
      - record: state:compass_cursor_lag_messages:max
        expr: |
          max by (state) (compass_cursor_lag_messages)
      - record: duty:compass_sweeper_silence_seconds:min
        expr: |
          time() - max by (duty) (compass_sweeper_last_success_timestamp_seconds)
      - record: fleet:compass_routed_by_sweeper:ratio_rate5m
        expr: |
          sum(rate(compass_sweeper_handled_total{duty="route_overdue"}[5m]))
            / sum(rate(compass_routed_messages_total[5m]))
      # Only the codes that are Compass's fault. A stream ends UNAVAILABLE at every restart.
      - record: fleet:compass_rpc_errors:ratio_rate5m
        expr: |
          (
            sum(rate(compass_rpcs_total{code=~"INTERNAL|UNAVAILABLE",method!~"Listen|SubscribeComms"}[5m]))
            or vector(0)
          ) / sum(rate(compass_rpcs_total{method!~"Listen|SubscribeComms"}[5m]))
