# docker compose up --build --scale worker=3
# Settings come from .env. To use a file, uncomment the talaria.yaml line.
name: talaria

x-talaria: &talaria
  build: .
  restart: unless-stopped
  init: true
  stop_grace_period: 35s
  env_file:
    - path: .env
      required: false
  environment:
    DATABASE_URL: postgres://talaria:${POSTGRES_PASSWORD:-talaria}@postgres/talaria
    REDIS_URL: redis://redis
  volumes:
    - talaria:/srv/talaria/data
    # - ./talaria.yaml:/srv/talaria/talaria.yaml:ro
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }
  healthcheck:
    test:
      [
        CMD,
        node,
        -e,
        "fetch('http://127.0.0.1:8080/ready').then((r) => process.exit(r.ok ? 0 : 1), () => process.exit(1))",
      ]
    interval: 10s
    start_period: 30s

services:
  gateway:
    <<: *talaria
    command: [serve, --role, gateway, --host, 0.0.0.0, --port, "8080"]
    ports: ["8080:8080"]

  worker:
    <<: *talaria
    command: [serve, --role, worker, --host, 0.0.0.0, --port, "8080"]
    deploy: { replicas: 2 }

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: talaria
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-talaria}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, talaria]
      interval: 3s
      retries: 20

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --maxmemory-policy, noeviction]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 3s
      retries: 20

volumes:
  talaria:
  postgres:
  redis:
