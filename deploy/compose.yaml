# One container, with SQLite and Chroma inside it. See docs/deployment.md.
name: denizen

services:
  denizen:
    build: ..
    user: ${SITE_OWNER:-1000:1000}
    volumes:
      - type: bind
        source: ${SITE:?set SITE to the folder for denizen.yaml}
        target: /site
        bind: {create_host_path: false}  # Docker would make it for root
    ports: ["127.0.0.1:8300:8300"]
    init: true
    restart: unless-stopped
    stop_grace_period: 70s  # the turns in hand get 60
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    logging: {driver: local}  # which rotates
