# VLMT_REDIS_PASSWORD=$(openssl rand -hex 16) VLMT_DATA=~/photos docker compose -f deploy/compose.yaml up --build
# docs/guides/service.md explains.
name: vlmt

x-worker: &worker
  init: true
  restart: unless-stopped
  environment:
    VLMT_BROKER_URL: redis://:${VLMT_REDIS_PASSWORD:?set it to letters and digits}@redis:6379/0
  depends_on:
    redis:
      condition: service_healthy

services:
  redis:
    image: valkey/valkey:9
    command: ["valkey-server", "/etc/vlmt/redis.conf", "--requirepass", "${VLMT_REDIS_PASSWORD:?}"]
    restart: unless-stopped
    environment:
      REDISCLI_AUTH: ${VLMT_REDIS_PASSWORD:?}
    volumes:
      - ./redis.conf:/etc/vlmt/redis.conf:ro
    healthcheck:
      test: ["CMD-SHELL", "valkey-cli ping | grep -q PONG"]
      interval: 5s

  # Also the store's host, since training reads the store. Run commands here: docker compose exec translator vlmt ...
  translator:
    <<: *worker
    build: { context: .., dockerfile: deploy/Dockerfile.cpu, target: translator }
    volumes:
      - home:/var/lib/vlmt
      - work:/work # the working folder, for outputs: docker compose cp translator:/work/NAME .
      - ${VLMT_DATA:?set it to the folder of your photos and captions}:/data:ro

  # Gets photos and returns records through the broker, so it scales with --scale extractor=N. It must not mount the
  # home: LMDB tells its readers apart by process id, and two containers can have the same one.
  extractor:
    <<: *worker
    build: { context: .., dockerfile: deploy/Dockerfile.cpu, target: extractor }
    volumes:
      - extractor-cache:/var/lib/vlmt

volumes:
  home:
  work:
  extractor-cache:
