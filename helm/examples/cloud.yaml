# The cloud alone: two aggregators on PostgreSQL behind an Ingress, and Redis for two sites elsewhere.
#   kubectl create secret generic database --from-file=uri      # postgresql://USER:PASSWORD@HOST/DATABASE
#   kubectl create secret generic receivers --from-file=pager   # The webhook's secret.
agents: []

aggregator:
  replicas: 2
  postgresql: {existingSecret: database}
  ingress: {enabled: true, host: watch.example, tlsSecret: watch-tls}
  filesSecret: receivers
  settings:
    keep_bytes: 200GiB
    receivers:
      pager: {url: "https://pager.example/motewatch", secret_file: /secrets/pager}
    alerts:
      objects: {min_score: 0.7}
      health: {on: health, cooldown_s: 300}

redis:
  sites: [north, south]
  tls:
    enabled: true
    hosts: [sites.example]
