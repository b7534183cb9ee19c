global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - recording.yml
  - alerts.yml

# Add an `alerting:` section that names your Alertmanager, or nobody is told.

scrape_configs:
  # The rules rely on this job's name and on the `service` label, however targets are found.
  - job_name: compass
    # Each name has an address for every replica, as under Compose.
    dns_sd_configs:
      - names: [api, worker, waker, sweeper, web]
        type: A
        port: 9100
        refresh_interval: 15s
    relabel_configs:
      - source_labels: [__meta_dns_name]
        target_label: service
