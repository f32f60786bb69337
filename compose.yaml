# Two gateways on PostgreSQL, behind HAProxy. See docs/guides/deployment.md.
name: heddle

x-gateway: &gateway
  build: .
  environment:
    HEDDLE_ADMIN_KEY: ${HEDDLE_ADMIN_KEY:?Set it to the output of openssl rand -hex 32}
    HEDDLE_DATABASE: postgres://heddle:${POSTGRES_PASSWORD:?Set it to the output of openssl rand -hex 32}@postgres/heddle
    ANTHROPIC_API_KEY: ${ANTHROPIC_API_KEY:?Set it to your key at Anthropic}
    # Not ANTHROPIC_BASE_URL, which in your shell may point at this gateway.
    ANTHROPIC_UPSTREAM_URL: ${ANTHROPIC_UPSTREAM_URL:-https://api.anthropic.com}
  # The folder, since a mounted file would keep its old text after most editors have saved it.
  volumes: ["./examples/deploy:/etc/heddle:ro"]
  depends_on:
    postgres: { condition: service_healthy }
  init: true
  read_only: true
  cap_drop: [ALL]
  restart: unless-stopped
  # A minute more than timeouts.drain in heddle.yaml.
  stop_grace_period: 11m

services:
  # Two services and not `replicas: 2`, so that one can be replaced while the other serves.
  gateway-1: *gateway
  gateway-2: *gateway

  balancer:
    image: haproxy:3.2
    volumes: ["./examples/deploy:/usr/local/etc/haproxy:ro"]
    ports: ["${HEDDLE_ADDRESS:-127.0.0.1:8080}:8080"]
    depends_on:
      gateway-1: { condition: service_healthy }
      gateway-2: { condition: service_healthy }
    restart: unless-stopped
    stop_grace_period: 11m

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: heddle
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it to the output of openssl rand -hex 32}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, as the server that sets up a new volume listens on a socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=heddle]
      interval: 2s
      start_period: 60s
    restart: unless-stopped

volumes:
  postgres:
