# Add this to any of the others. The label is the release's name of your kube-prometheus-stack.
monitoring:
  serviceMonitors: true
  rules: true
  dashboards: true
  labels: {release: kube-prometheus-stack}
