# One machine: LANGS=en,hi,ta docker compose -f deploy/compose.yaml up --scale mine=2
# Then `sangam publish ... --to kafka://localhost:9092/crawl` and `sangam pairs --store http://localhost:6334`.
# Nothing here has a password, so all ports are on loopback.
name: sangam

x-sangam: &sangam
  image: sangam
  build: { context: .., dockerfile: deploy/Containerfile, target: cpu }
  init: true

services:
  kafka:
    image: apache/kafka:4.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LISTENERS: OUTSIDE://:9092,INSIDE://:9093,QUORUM://:9094
      KAFKA_ADVERTISED_LISTENERS: OUTSIDE://localhost:9092,INSIDE://kafka:9093
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: OUTSIDE:PLAINTEXT,INSIDE:PLAINTEXT,QUORUM:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: QUORUM
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9094
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_MESSAGE_MAX_BYTES: 33554432
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9093", --list]
      interval: 15s
      retries: 10

  qdrant:
    image: qdrant/qdrant:v1.18.3
    restart: unless-stopped
    ports: ["127.0.0.1:6333:6333", "127.0.0.1:6334:6334"]
    volumes: ["qdrant:/qdrant/storage"]
    environment:
      QDRANT__TELEMETRY_DISABLED: "true"

  # Publishing nothing creates the topic.
  topic:
    <<: *sangam
    command: [publish, /dev/null, --to, "kafka://kafka:9093/crawl"]
    depends_on:
      kafka: { condition: service_healthy }

  mine:
    <<: *sangam
    command:
      - mine
      - kafka://kafka:9093/crawl
      - --langs=${LANGS:?name the languages, as in LANGS=en,hi,ta}
      - --store=http://qdrant:6334
      - --feed=kafka://kafka:9093/pairs
      - --metrics=0.0.0.0:9464
    restart: unless-stopped
    stop_grace_period: 30s
    volumes: ["models:/data"]
    environment:
      OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: http://collector:4318/v1/traces
      OTEL_TRACES_SAMPLER: parentbased_traceidratio
      OTEL_TRACES_SAMPLER_ARG: "0.01"
    depends_on:
      topic: { condition: service_completed_successfully }
      qdrant: { condition: service_started }

  collector:
    image: otel/opentelemetry-collector:0.135.0
    restart: unless-stopped
    ports: ["127.0.0.1:4318:4318"]
    volumes: ["./collector.yaml:/etc/otelcol/config.yaml:ro"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./alerts.yaml:/etc/prometheus/alerts.yaml:ro

volumes:
  kafka:
  qdrant:
  models:
