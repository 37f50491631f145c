{{- /* Nothing may connect to a pod but what is listed. Cameras, databases and receivers may be anywhere, so only Redis
is also kept from connecting out. */ -}}
{{- with .Values.networkPolicy }}{{ if .enabled }}
{{- $ours := dict }}
{{- range list "agent" "aggregator" "study" }}
  {{- $_ := set $ours . (dict "podSelector" (dict "matchLabels" (include "motewatch.selector" (list $ .) | fromYaml))) }}
{{- end }}
{{- $doors := dict }}
{{- if $.Values.agents }}
  {{- $_ := set $doors "agent" (list (list 9464 .metrics) (list 50051 .grpc)) }}
{{- end }}
{{- if $.Values.aggregator.enabled }}
  {{- $_ := set $doors "aggregator" (list (list 8080 .console) (list 8080 .metrics)) }}
{{- end }}
{{- if $.Values.redis.enabled }}
  {{- $_ := set $doors "redis" (list (list 6379 (list $ours.agent $ours.aggregator)) (list 6380 .sites)) }}
{{- end }}
{{- if $.Values.study.enabled }}
  {{- $labels := dict "matchLabels" (dict "app.kubernetes.io/component" "kuberay-operator") }}
  {{- $operator := dict "namespaceSelector" dict "podSelector" $labels }}
  {{- $_ := set $doors "study" (list (list 0 (list $ours.study)) (list 8265 (list $operator)) (list 9464 .metrics)) }}
{{- end }}

{{- range $part, $rules := $doors }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "motewatch.metadata" (list $ $part) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "motewatch.selector" (list $ $part) | nindent 6 }}
  policyTypes: [Ingress{{ if eq $part "redis" }}, Egress{{ end }}]
  ingress:
    {{- range $rules }}
    -
      {{- with first . }}
      ports: [{port: {{ . }}}]
      {{- end }}
      {{- with last . }}
      from: {{ toJson . }}
      {{- end }}
    {{- end }}
{{- end }}
{{- end }}{{ end }}
