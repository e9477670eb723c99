# Postgres, a Chroma server, `denizen run` and any number of workers. See docs/deployment.md.
name: denizen

x-denizen: &denizen
  build: ..
  user: ${SITE_OWNER:-1000:1000}
  volumes:
    - type: bind
      source: ${SITE:?set SITE to the folder for denizen.yaml}
      target: /site
      bind: {create_host_path: false}  # Docker would make it for root
  environment:
    DENIZEN_DATABASE_URL: postgresql://denizen:${POSTGRES_PASSWORD:?set it to letters and digits}@postgres/denizen
    DENIZEN_CHROMA_URL: http://chroma:8000
  networks: [default, stores]
  depends_on:
    postgres: {condition: service_healthy}
    chroma: {condition: service_healthy}
  init: true
  restart: unless-stopped
  stop_grace_period: 70s  # the turns in hand get 60
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}  # which rotates

services:
  denizen:
    <<: *denizen
    ports: ["127.0.0.1:8300:8300"]

  worker:
    <<: *denizen
    command: [worker]
    healthcheck: {disable: true}  # a worker serves no HTTP

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: denizen
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to letters and digits}
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [stores]
    shm_size: 256mb
    healthcheck:
      # Over TCP, because a first start runs a passing server on the local socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, denizen]
      interval: 5s
      start_period: 2m
    restart: unless-stopped
    logging: {driver: local}

  chroma:
    image: chromadb/chroma:1.5.9  # the client's version, in constraints.txt
    volumes: ["chroma:/data"]
    networks: [stores]
    healthcheck:
      # The image has bash, and no curl.
      test:
        - CMD
        - bash
        - -c
        - >-
          exec 3<>/dev/tcp/127.0.0.1/8000
          && printf 'GET /api/v2/heartbeat HTTP/1.0\r\n\r\n' >&3
          && head -n 1 <&3 | grep -q ' 200 '
      interval: 5s
      start_period: 2m
    restart: unless-stopped
    logging: {driver: local}

networks:
  stores: {internal: true}  # Chroma asks for no password, so nothing outside may reach it

volumes:
  postgres:
  chroma:
