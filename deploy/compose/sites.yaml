# Lets other sites in, over TLS on port 6380. See "Adding a site" in docs/operating.md.
services:
  secrets:
    environment: &sites
      SITES: ${SITES:?name the other sites, with spaces between them}
    cap_add: [DAC_READ_SEARCH]  # The key belongs to whoever made it.
    volumes:
      - type: bind
        source: ./certs/${SITES_HOST:?give the name or address that sites connect to}
        target: /certs
        read_only: true
        bind: {create_host_path: false}

  redis:
    environment: *sites  # So that a change restarts it.
    ports: ["6380:6380"]
