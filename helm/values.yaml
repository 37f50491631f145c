# The defaults run Redis, an aggregator on SQLite, and an agent with two generated cameras. See docs/kubernetes.md.
# Each `existingSecret` names a Secret of your own. Left empty, one is generated at the install and kept ever after.

images:
  # Where you pushed motewatch-edge, motewatch-cloud and motewatch-trainer, such as registry.example/watch.
  # Left empty, they have to be on the nodes already.
  registry: ""
  # By default the chart's appVersion. Agents with a GPU add -cuda.
  tag: ""
  redis: redis:8.8.4
  pullPolicy: IfNotPresent
  pullSecrets: []

# Each has a name, and any key of agentDefaults. An empty list runs none.
agents:
  - name: demo
    demo: 2

agentDefaults:
  # By default the agent's name. Several agents may share a site.
  site: ""
  # As in docs/agent.md.
  cameras: []
  # So many generated cameras, up to 4, in place of real ones.
  demo: 0
  # Any of username, password, password_file, rate, model, device, threads, spool_bytes, scan_s, preview_s.
  settings: {}
  # A Secret whose keys appear as files in /secrets, for password_file.
  filesSecret: ""
  # Takes the CUDA image and one nvidia.com/gpu.
  gpu: false
  # The spool's cap is half of the size, unless settings.spool_bytes is given.
  storage: {size: 2Gi, storageClass: "", existingClaim: ""}
  # `motewatch fleet` from outside the pod, over TLS and with the token.
  grpc:
    enabled: false
    # Other names and addresses for the generated certificate.
    hosts: []
    # Keys: tls.crt, tls.key.
    existingSecret: ""
    service: {type: ClusterIP}
  # Unless you give one, the memory limit is 2Gi and 512Mi for each camera. See the sizing in docs/operating.md.
  resources:
    requests: {cpu: 500m, memory: 512Mi}
  nodeSelector: {}
  # An agent that has lost its link should go on watching, and not be evicted.
  tolerations:
    - {key: node.kubernetes.io/unreachable, operator: Exists}
  affinity: {}
  runtimeClassName: ""
  volumes: []
  volumeMounts: []

agentTokens:
  # Keys: token, for gRPC; read-token, for Prometheus.
  existingSecret: ""

aggregator:
  enabled: true
  # More than one needs postgresql.
  replicas: 1
  # Keys: token, an operator's; read-token, for wall screens and Prometheus.
  existingSecret: ""
  # A Secret, and its key that holds postgresql://USER:PASSWORD@HOST/DATABASE. Left empty, the database is SQLite.
  postgresql: {existingSecret: "", key: uri}
  # For SQLite. Events may take two thirds of the size, unless settings.keep_bytes is given.
  storage: {size: 30Gi, storageClass: "", existingClaim: ""}
  # Any of public_url, keep_days, keep_bytes, silent_s, alerts, receivers. See docs/aggregator.md and docs/alerts.md.
  settings: {}
  # A Secret whose keys appear as files in /secrets, for a receiver's secret_file and ca.
  filesSecret: ""
  service: {type: ClusterIP}
  ingress:
    enabled: false
    host: ""
    className: ""
    # Left empty, the controller's own certificate is used.
    tlsSecret: ""
    annotations:
      nginx.ingress.kubernetes.io/proxy-body-size: 512m  # The largest model that the console takes.
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}

redis:
  enabled: true
  # While you restore or move the database. Events wait at their sites.
  stopped: false
  # Keys: aggregator, and site-NAME for each site. Each holds that user's password.
  existingSecret: ""
  # Sites whose agents run elsewhere. They need tls. This release's own agents get their users anyway.
  sites: []
  # A port for those sites, 6380.
  tls:
    enabled: false
    # The names and addresses that sites connect to, for the generated certificate.
    hosts: []
    # Keys: tls.crt, tls.key.
    existingSecret: ""
    # Also takes annotations, nodePort and loadBalancerSourceRanges, as every `service` does.
    service: {type: LoadBalancer}
  # With enabled: false. The passwords are those in existingSecret.
  external:
    # Such as rediss://cloud.example:6380. Unless it names a user, each site logs in under its own name.
    url: ""
    # Key: ca.crt, for a private authority.
    caSecret: ""
  # Keep it under half of the memory limit: saving to disk can double it.
  maxmemory: 960mb
  storage: {size: 4Gi, storageClass: "", existingClaim: ""}
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 2Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# `motewatch tune` as a RayJob. It needs the KubeRay operator, 1.5.1 or later.
study:
  enabled: false
  # The STUDY of `motewatch tune`: a name, or a file under /shared.
  name: ""
  # Paths under /shared, or s3:// addresses.
  data: ""
  out: /shared/studies
  # Any other setting of `motewatch tune`.
  settings: {}
  # Every pod sees it at /shared, so it is ReadWriteMany. There is none if data and out are both in S3.
  storage: {size: 100Gi, storageClass: "", existingClaim: ""}
  # A Secret whose keys become variables, such as AWS_ACCESS_KEY_ID.
  envSecret: ""
  serviceAccountName: ""
  # Key: read-token, for Prometheus.
  existingSecret: ""
  # That of the trainer's image.
  rayVersion: 2.61.0
  # It directs the study, and trains nothing.
  head:
    resources:
      requests: {cpu: 1}
      limits: {memory: 6Gi}
    nodeSelector: {}
    tolerations: []
  # Each has a name, and any key of workerDefaults.
  workers:
    - name: gpu
  workerDefaults:
    replicas: 1
    # For each pod.
    gpus: 1
    # Ray takes the limits for what the pod has.
    resources:
      limits: {cpu: 4, memory: 16Gi}
    nodeSelector: {}
    tolerations: []
    affinity: {}
    runtimeClassName: ""

monitoring:
  # These two need the Prometheus operator.
  serviceMonitors: false
  rules: false
  # What your Prometheus selects them by, such as {release: kube-prometheus-stack}.
  labels: {}
  interval: 15s
  # A ConfigMap for Grafana's sidecar.
  dashboards: false
  dashboardLabels: {grafana_dashboard: "1"}

networkPolicy:
  enabled: true
  # Who may reach the console and the API; agents' gRPC; and Redis over TLS. An empty list is anyone: each needs a secret.
  console: []
  grpc: []
  sites: []
  # Who may scrape. By default, any pod of the cluster.
  metrics:
    - namespaceSelector: {}

# Set a key to null where the cluster assigns it, as OpenShift does.
podSecurityContext:
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
