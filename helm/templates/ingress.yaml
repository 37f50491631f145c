{{- with .Values.aggregator.ingress }}{{ if and .enabled $.Values.aggregator.enabled }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "motewatch.metadata" (list $ "aggregator") | nindent 2 }}
  annotations: {{ .annotations | default dict | toJson }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  # Always, since tokens pass here.
  tls:
    - hosts: [{{ quote .host }}]
      {{- with .tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "motewatch.nameOf" (list $ "aggregator") }}, port: {name: http}}
{{- end }}{{ end }}
