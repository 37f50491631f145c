{{- with .Values.monitoring }}
{{- $ports := dict }}
{{- if $.Values.agents }}{{ $_ := set $ports "agent" "metrics" }}{{ end }}
{{- if $.Values.aggregator.enabled }}{{ $_ := set $ports "aggregator" "http" }}{{ end }}
{{- if $.Values.study.enabled }}{{ $_ := set $ports "study" "training" }}{{ end }}

{{- range $part, $port := ternary $ports dict .serviceMonitors }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "motewatch.metadata" (list $ $part) | nindent 2 }}
    {{- with $.Values.monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  jobLabel: motewatch/job
  selector:
    matchLabels:
      {{- include "motewatch.selector" (list $ $part) | nindent 6 }}
  endpoints:
    - port: {{ $port }}
      interval: {{ $.Values.monitoring.interval }}
      authorization:
        credentials: {name: {{ include "motewatch.secretOf" (list $ $part) | quote }}, key: read-token}
{{- end }}

{{- if .rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "motewatch.metadata" (list $ "alerts") | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- $.Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}

{{- if .dashboards }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "motewatch.metadata" (list $ "dashboards") | nindent 2 }}
    {{- with .dashboardLabels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  {{- ($.Files.Glob "files/dashboards/*.json").AsConfig | nindent 2 }}
{{- end }}
{{- end }}
