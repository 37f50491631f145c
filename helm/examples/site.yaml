# One site alone, which sends to the cloud of cloud.yaml. That release's notes say how to get the first two files.
#   kubectl create secret generic cloud --from-file=site-north --from-file=ca.crt
#   kubectl create secret generic cameras --from-file=password
aggregator: {enabled: false}

redis:
  enabled: false
  existingSecret: cloud
  external: {url: "rediss://sites.example:6380", caSecret: cloud}

agents:
  - name: north
    filesSecret: cameras
    settings: {username: admin, password_file: /secrets/password}
    cameras:
      - name: gate
        source: rtsp://192.0.2.10/stream1
        zones:
          - name: approach
            polygon: [[0, 0], [1, 0], [1, 0.6], [0, 0.6]]
      - {name: mast, source: "rtsp://192.0.2.11/stream1", rate: 5}
    grpc: {enabled: true}
    nodeSelector: {kubernetes.io/hostname: north-box}
    storage: {size: 20Gi}
    resources:
      requests: {cpu: 1, memory: 1Gi}
