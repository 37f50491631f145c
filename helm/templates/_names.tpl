{{/* The start of every name. It leaves room for "-agent-" and an agent's name within 63 characters. */}}
{{- define "motewatch.name" -}}
{{- $name := ternary .Release.Name (print .Release.Name "-motewatch") (contains "motewatch" .Release.Name) -}}
{{- $name | replace "." "-" | trunc 32 | trimAll "-" -}}
{{- end -}}

{{/* The rest take (list $ PART), where PART is aggregator, redis, study, agent-NAME or another ending of a name. */}}

{{- define "motewatch.nameOf" -}}
{{ include "motewatch.name" (first .) }}-{{ last . }}
{{- end -}}

{{- define "motewatch.selector" -}}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . | splitList "-" | first }}
{{- if hasPrefix "agent-" (last .) }}
motewatch/agent: {{ trimPrefix "agent-" (last .) | quote }}
{{- end }}
{{- end -}}

{{/* It ends with the labels, so that more can follow. */}}
{{- define "motewatch.metadata" -}}
{{- $ := first . -}}
name: {{ include "motewatch.nameOf" . }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  app.kubernetes.io/name: motewatch
  app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $.Release.Service }}
  {{- include "motewatch.selector" . | nindent 2 }}
{{- end -}}

{{/* Takes (list $ ROLE). */}}
{{- define "motewatch.image" -}}
{{- $ := first . -}}
{{- with $.Values.images.registry }}{{ trimSuffix "/" . }}/{{ end -}}
motewatch-{{ last . }}:{{ $.Values.images.tag | default $.Chart.AppVersion }}
{{- end -}}

{{/* The Secret that holds the tokens or passwords of aggregator, agent, redis or study: the user's, or ours. */}}
{{- define "motewatch.secretOf" -}}
{{- $values := get (first .).Values (ternary "agentTokens" (last .) (eq (last .) "agent")) -}}
{{- $values.existingSecret | default (include "motewatch.nameOf" (list (first .) (print "secrets-" (last .)))) -}}
{{- end -}}
