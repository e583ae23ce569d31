name: perdure

x-temporal-tools: &temporal-tools
  # The schema files come from this image, so its version must be the server's.
  image: temporalio/admin-tools:1.31.0
  entrypoint: [/bin/sh, /temporal-setup.sh]
  volumes:
    - ./temporal-setup.sh:/temporal-setup.sh:ro
  restart: on-failure:5

services:
  postgres:
    image: postgres:16.15-bookworm
    # Temporal's four services each keep pools of their own, which crowd the default of 100.
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      TEMPORAL_DB_PASSWORD: &temporal-password ${TEMPORAL_DB_PASSWORD:?set it in .env}
      PERDURE_DB_PASSWORD: &perdure-password ${PERDURE_DB_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    ports:
      - 127.0.0.1:5432:5432
    healthcheck:
      # Over TCP, because the socket already answers while databases.sql is still running.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]
      interval: 5s
      start_period: 60s
    restart: unless-stopped

  temporal-schema:
    <<: *temporal-tools
    command: [schema]
    environment:
      SQL_PASSWORD: *temporal-password
    depends_on:
      postgres: {condition: service_healthy}

  temporal:
    image: temporalio/server:1.31.0
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: *temporal-password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/dynamic.yaml
    volumes:
      - ./temporal-dynamic.yaml:/etc/temporal/dynamic.yaml:ro
    ports:
      - 127.0.0.1:7233:7233
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
      interval: 5s
      start_period: 60s
    depends_on:
      temporal-schema: {condition: service_completed_successfully}
    restart: unless-stopped

  temporal-namespace:
    <<: *temporal-tools
    command: [namespace]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    depends_on:
      temporal: {condition: service_healthy}

  ui:
    image: temporalio/ui:2.49.1
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_DEFAULT_NAMESPACE: perdure
    ports:
      - 127.0.0.1:8233:8080
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "8080"]
      interval: 10s
      start_period: 30s
    depends_on:
      temporal-namespace: {condition: service_completed_successfully}
    restart: unless-stopped

  worker:
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
    command: [worker, --log-format, json, --listen, "0.0.0.0:9464"]
    deploy:
      replicas: ${PERDURE_WORKERS:-2}
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_NAMESPACE: perdure
      PERDURE_DATABASE_URL: postgresql://perdure@postgres/perdure
      # Outside the URL, a password needs no escaping.
      PGPASSWORD: *perdure-password
    env_file:
      - {path: targets.env, required: false}
    volumes:
      - type: bind
        source: ${PERDURE_PROJECT:?set it in .env to the folder that holds perdure.yaml}
        target: /etc/perdure
        read_only: true
        bind: {create_host_path: false}
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # A drain can last as long as a target's timeout, 120 s by default.
    stop_grace_period: 150s
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.build_opener(r.ProxyHandler({})).open("http://127.0.0.1:9464/healthz")
      interval: 15s
      timeout: 10s
      start_period: 60s
    depends_on:
      temporal-namespace: {condition: service_completed_successfully}
    restart: unless-stopped

volumes:
  postgres:
