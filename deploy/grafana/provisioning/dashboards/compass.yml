apiVersion: 1

providers:
  - name: Compass
    type: file
    options:
      path: /var/lib/grafana/dashboards
