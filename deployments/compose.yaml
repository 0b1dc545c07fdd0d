# Everything on one machine, for trying Holdfast. docs/deployment.md has the commands.
name: holdfast

x-environment: &environment
  DATABASE_URL: postgres://holdfast:${POSTGRES_PASSWORD:-holdfast}@postgres:5432/holdfast?sslmode=disable
  KAFKA_BROKERS: kafka:19092

x-program: &program
  build: { context: .., dockerfile: deployments/Dockerfile }
  environment: *environment
  depends_on:
    postgres: { condition: service_healthy }
    topics: { condition: service_completed_successfully }
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 15s

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: holdfast
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-holdfast}
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, as the server that only initialises the data answers on its socket too.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=holdfast]
      interval: 2s
      retries: 60

  kafka:
    image: &kafka apache/kafka:4.1.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]

  # The tool waits for the broker by itself.
  topics:
    image: *kafka
    depends_on: [kafka]
    command:
      - sh
      - -ec
      - |
        for topic in stock.events document.events approval.followups; do
          /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 --create --if-not-exists --partitions 6 --topic $$topic
        done

  stock-projector:
    <<: *program
    command: [stock-projector]

  approval-view:
    <<: *program
    command: [approval-view]

  stock-service:
    <<: *program
    command: [stock-service]
    environment:
      <<: *environment
      HTTP_ADDR: :8080
      STOCK_TOKEN: ${STOCK_TOKEN:?set it in deployments/.env, as docs/deployment.md shows}
    ports: ["127.0.0.1:8080:8080"]

  console:
    <<: *program
    command: [holdfast, console, --addr, ":8090"]
    environment:
      <<: *environment
      HOLDFAST_CONSOLE_TOKEN: ${HOLDFAST_CONSOLE_TOKEN:?set it in deployments/.env, as docs/deployment.md shows}
    ports: ["127.0.0.1:8090:8090"]

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true" # as a viewer
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/holdfast/dashboard.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ./grafana/dashboard.json:/etc/holdfast/dashboard.json:ro

volumes:
  postgres:
  kafka:
