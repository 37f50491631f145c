{{- /* Tokens and passwords. Each is made once: later renderings read it back from the cluster. */ -}}
{{- $wanted := dict -}}
{{- if and .Values.aggregator.enabled (not .Values.aggregator.existingSecret) -}}
  {{- $_ := set $wanted "aggregator" (list "token" "read-token") -}}
{{- end -}}
{{- if and .Values.agents (not .Values.agentTokens.existingSecret) -}}
  {{- $_ := set $wanted "agent" (list "token" "read-token") -}}
{{- end -}}
{{- if and .Values.study.enabled (not .Values.study.existingSecret) -}}
  {{- $_ := set $wanted "study" (list "read-token") -}}
{{- end -}}
{{- if and .Values.redis.enabled (not .Values.redis.existingSecret) -}}
  {{- $keys := list "aggregator" -}}
  {{- range include "motewatch.sites" . | fromJsonArray }}{{ $keys = append $keys (print "site-" .) }}{{ end -}}
  {{- $_ := set $wanted "redis" $keys -}}
{{- end -}}

{{- range $part, $keys := $wanted }}
{{- $kept := lookup "v1" "Secret" $.Release.Namespace (include "motewatch.secretOf" (list $ $part)) | dig "data" dict }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "motewatch.metadata" (list $ (print "secrets-" $part)) | nindent 2 }}
  # So that sites can still log in after an uninstall and a new install.
  annotations: {helm.sh/resource-policy: keep}
data:
  {{- range $keys }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 40 | b64enc) | quote }}
  {{- end }}
{{- end }}
