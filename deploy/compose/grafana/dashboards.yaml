apiVersion: 1
providers:
  - name: motewatch
    type: file
    folder: motewatch
    options: {path: /etc/dashboards}
