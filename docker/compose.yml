# Publishes a folder's joins to the DataHub that `datahub docker quickstart` started. See docs/docker.md.
#   docker compose -f docker/compose.yml run --build --rm ingestion
name: datahub-joins

x-token: &token
  DATAHUB_JOINS_SIDECAR_TOKEN: ${DATAHUB_JOINS_SIDECAR_TOKEN:?make one with openssl rand -hex 32}

x-confined: &confined
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  sidecar:
    <<: *confined
    build: { context: .., dockerfile: docker/sidecar.Dockerfile }
    restart: unless-stopped
    environment: *token
    volumes:
      - cache:/cache
      - models:/models

  ingestion:
    <<: *confined
    build: { context: .., dockerfile: docker/ingestion.Dockerfile }
    depends_on:
      sidecar: { condition: service_healthy }
    environment:
      <<: *token
      DATAHUB_JOINS_SECRET: ${DATAHUB_JOINS_SECRET:?make one with openssl rand -hex 32, and keep it}
      DATAHUB_JOINS_SIDECAR_URL: http://sidecar:8731
      DATAHUB_GMS_URL: http://datahub-gms:8080
      DATAHUB_GMS_TOKEN: ${DATAHUB_GMS_TOKEN:-}
      LAKE: &lake ${LAKE:?name the lake's folder by its absolute path}
    volumes:
      # At the path that it has on the host, so that its URNs and SQL are the same in both places.
      - { type: bind, source: *lake, target: *lake, read_only: true, bind: { create_host_path: false } }
      - state:/home/joins/state
      - models:/models
    networks: [default, datahub]

networks:
  datahub:
    name: datahub_network
    external: true

volumes:
  cache:
  models:
  state:
