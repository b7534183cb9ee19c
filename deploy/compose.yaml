# A whole fleet on one host, published on its loopback alone. See docs/operate/deploy.md.
name: compass

x-stores: &stores
  COMPASS_DATABASE_URL: postgresql://compass_service:${SERVICE_PASSWORD:?see docs/operate/deploy.md}@postgres:5432/compass
  COMPASS_REDIS_URL: redis://:${REDIS_PASSWORD:?see docs/operate/deploy.md}@redis:6379/0

# For the two services that read webhooks. Without it they start, but no webhook can be set.
x-encryption: &encryption
  COMPASS_ENCRYPTION_KEYS: ${ENCRYPTION_KEYS:-}

x-compass: &compass
  image: compass:0.1.0
  pull_policy: never
  # Your own COMPASS_* settings, for every service.
  env_file:
    - {path: settings.env, required: false}
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *compass
  environment: *stores
  restart: unless-stopped
  stop_grace_period: 90s
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_started}
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - import urllib.request as web; web.build_opener(web.ProxyHandler({})).open("http://127.0.0.1:9100/readyz")
    interval: 10s
    timeout: 5s
    start_period: 60s

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    command: [postgres, -c, max_connections=200]
    shm_size: 256mb
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/operate/deploy.md}
      OWNER_PASSWORD: ${OWNER_PASSWORD:?see docs/operate/deploy.md}
      SERVICE_PASSWORD: ${SERVICE_PASSWORD:?see docs/operate/deploy.md}
    volumes:
      - postgres:/var/lib/postgresql
      - ./postgres/roles.sql:/docker-entrypoint-initdb.d/roles.sql:ro
    healthcheck:
      # Over TCP, which answers only once the roles have been made.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]
      interval: 2s
      start_period: 60s

  redis:
    image: redis:8
    restart: unless-stopped
    # It holds nothing of record, so it saves nothing.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?see docs/operate/deploy.md}"]

  migrate:
    <<: *compass
    # Only this one builds the image that they all use.
    build: {context: .., dockerfile: deploy/Dockerfile}
    pull_policy: build
    command: [migrate]
    environment:
      <<: *stores
      COMPASS_MIGRATION_DATABASE_URL: postgresql://compass_owner:${OWNER_PASSWORD:?see docs/operate/deploy.md}@postgres:5432/compass
    depends_on:
      postgres: {condition: service_healthy}

  api:
    <<: *service
    command: [api]
    environment:
      <<: [*stores, *encryption]
      COMPASS_ALLOW_PLAINTEXT: "1"
    ports: ["127.0.0.1:50051:50051"]

  worker:
    <<: *service
    command: [worker]

  waker:
    <<: *service
    command: [waker]
    environment:
      <<: [*stores, *encryption]

  sweeper:
    <<: *service
    command: [sweeper]

  web:
    <<: *service
    command: [web]
    environment:
      COMPASS_URL: api:50051
      COMPASS_PUBLIC_URL: 127.0.0.1:50051
      COMPASS_TLS: "off"
      COMPASS_ALLOW_PLAINTEXT: "1"
    ports: ["127.0.0.1:8080:8080"]
    depends_on:
      api: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?see docs/operate/deploy.md}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /var/lib/grafana/dashboards/compass.json
    volumes:
      - grafana:/var/lib/grafana
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/var/lib/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]
    depends_on: [prometheus]

volumes:
  postgres:
  prometheus:
  grafana:
