# The whole system on one machine, with generated cameras. See docs/operating.md.
#   docker compose up --detach --build
#   docker compose exec aggregator cat /secrets/token   # for the console, at http://127.0.0.1:8080
#   docker compose exec grafana cat /secrets/password   # for admin, at http://127.0.0.1:3000
name: motewatch

x-confined: &confined
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}  # The default one never rotates.
  depends_on:
    secrets: {condition: service_completed_successfully}

services:
  secrets:
    <<: *confined
    image: &redis redis:8.8.4
    restart: "no"
    depends_on: {}
    user: "0:0"
    network_mode: none
    entrypoint: [sh, /etc/make-secrets.sh]
    volumes:
      - ./make-secrets.sh:/etc/make-secrets.sh:ro
      - redis-secrets:/secrets/redis
      - postgres-secrets:/secrets/postgres
      - aggregator-secrets:/secrets/aggregator
      - agent-secrets:/secrets/agent
      - trainer-secrets:/secrets/trainer
      - prometheus-secrets:/secrets/prometheus
      - grafana-secrets:/secrets/grafana

  redis:
    <<: *confined
    image: *redis
    user: redis
    entrypoint: [sh, /etc/redis/start.sh, /secrets]
    volumes:
      - ../../helm/files/redis:/etc/redis:ro
      - redis-secrets:/secrets:ro
      - redis:/data

  postgres:
    <<: *confined
    image: postgres:17.10-bookworm
    user: postgres
    tmpfs: [/tmp, "/var/run/postgresql:mode=1777"]
    shm_size: 256mb
    environment:
      POSTGRES_USER: motewatch
      POSTGRES_PASSWORD_FILE: /secrets/password
    volumes:
      - postgres-secrets:/secrets:ro
      - postgres:/var/lib/postgresql/data

  # It waits for Redis and PostgreSQL by itself, as the agent does for Redis.
  aggregator:
    <<: *confined
    image: motewatch-cloud:0.1.0
    build: {context: ../.., dockerfile: deploy/images/cloud.Dockerfile}
    command: [aggregator, --config, /etc/motewatch/aggregator.yaml]
    environment:
      MOTEWATCH_REDIS: redis://aggregator@redis:6379
      MOTEWATCH_REDIS_PASSWORD_FILE: /secrets/redis-password
      MOTEWATCH_DB: postgresql://motewatch@postgres/motewatch
      MOTEWATCH_DB_PASSWORD_FILE: /secrets/db-password
      MOTEWATCH_TOKEN_FILE: /secrets/token
      MOTEWATCH_READ_TOKEN_FILE: /secrets/read-token
      TMPDIR: /var/lib/motewatch  # /tmp is memory, and a backup passes through here.
    ports: ["127.0.0.1:8080:8080"]
    volumes:
      - ./settings:/etc/motewatch:ro
      - aggregator-secrets:/secrets:ro
      - aggregator:/var/lib/motewatch

  agent:
    <<: *confined
    image: motewatch-edge:0.1.0
    build: {context: ../.., dockerfile: deploy/images/edge.Dockerfile}
    command: [agent, --config, /etc/motewatch/agent.yaml]
    environment:
      MOTEWATCH_SITE: local
      MOTEWATCH_REDIS: redis://local@redis:6379
      MOTEWATCH_REDIS_PASSWORD_FILE: /secrets/redis-password
      MOTEWATCH_METRICS: 0.0.0.0:9464
      MOTEWATCH_READ_TOKEN_FILE: /secrets/read-token
    volumes:
      - ./settings:/etc/motewatch:ro
      - agent-secrets:/secrets:ro
      - agent:/var/lib/motewatch

  # Only on demand: docker compose run --rm --use-aliases --volume DATA:/data:ro trainer tune STUDY --data /data --out study
  trainer:
    <<: *confined
    image: motewatch-trainer:0.1.0
    build: {context: ../.., dockerfile: deploy/images/trainer.Dockerfile}
    profiles: [trainer]
    restart: "no"
    shm_size: 2gb
    environment:
      MOTEWATCH_METRICS: 0.0.0.0:9464
      MOTEWATCH_TOKEN_FILE: /secrets/read-token
    volumes:
      - trainer-secrets:/secrets:ro
      - trainer:/home/motewatch

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/prometheus/prometheus.yaml, --storage.tsdb.path=/prometheus]
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yaml:ro
      - ../../helm/files/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus-secrets:/secrets:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:12.4.12
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /secrets/password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/dashboards/motewatch-fleet.json
      # Each of these would call another host.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/motewatch.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/motewatch.yaml:ro
      - ../../helm/files/dashboards:/etc/dashboards:ro
      - grafana-secrets:/secrets:ro
      - grafana:/var/lib/grafana

volumes:
  redis:
  redis-secrets:
  postgres:
  postgres-secrets:
  aggregator:
  aggregator-secrets:
  agent:
  agent-secrets:
  trainer:
  trainer-secrets:
  prometheus:
  prometheus-secrets:
  grafana:
  grafana-secrets:
