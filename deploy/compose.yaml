# PostgreSQL, one server and two workers. The variables that it needs are listed in docs/deploying.md.
name: pushpace

x-settings: &settings
  PUSHPACE_STORE: postgres://pushpace@postgres/pushpace
  PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
  PUSHPACE_CREDENTIALS: /run/secrets/service-account
  PUSHPACE_QUOTA: ${PUSHPACE_QUOTA:-600000}

x-pushpace: &pushpace
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  restart: unless-stopped
  # The drain delay, the open requests, and FCM's answers to what is in flight.
  stop_grace_period: 60s
  secrets: [service-account]
  depends_on:
    postgres:
      condition: service_healthy

services:
  postgres:
    image: postgres:15
    command: [postgres, -c, shared_buffers=1GB, -c, max_wal_size=8GB]
    restart: unless-stopped
    environment:
      POSTGRES_USER: pushpace
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
    volumes: [store:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=pushpace]
      interval: 2s
      retries: 30

  server:
    <<: *pushpace
    command: [serve, --host, 0.0.0.0]
    environment:
      <<: *settings
      PUSHPACE_API_KEY: ${PUSHPACE_API_KEY:?choose an API key of 16 characters or more}
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:8080/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
      interval: 10s

  worker:
    <<: *pushpace
    command: [worker]
    environment: *settings
    deploy:
      replicas: 2

secrets:
  service-account:
    file: ${SERVICE_ACCOUNT_FILE:?give the path of a service-account key}

volumes:
  store:
