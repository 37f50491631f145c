{{/* Each agent with its defaults filled in, as JSON. */}}
{{- define "motewatch.agents" -}}
{{- $agents := list -}}
{{- range .Values.agents -}}
  {{- $agent := mustMergeOverwrite (deepCopy $.Values.agentDefaults) . -}}
  {{- $agents = append $agents (set $agent "site" ($agent.site | default .name)) -}}
{{- end -}}
{{- toJson $agents -}}
{{- end -}}

{{/* Every site that Redis has a user for, as JSON. */}}
{{- define "motewatch.sites" -}}
{{- $sites := .Values.redis.sites -}}
{{- range include "motewatch.agents" . | fromJsonArray }}{{ $sites = append $sites .site }}{{ end -}}
{{- $sites | uniq | sortAlpha | toJson -}}
{{- end -}}

{{/* A size such as 30Gi. */}}
{{- define "motewatch.bytes" -}}
{{- mul (regexFind "^[0-9]+" . | atoi) (get (dict "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776) (trunc -2 .)) -}}
{{- end -}}

{{/* The settings by which (list $ USER) reaches Redis, as JSON. The files are those of motewatch.redisFiles. */}}
{{- define "motewatch.redisSettings" -}}
{{- $redis := (first .).Values.redis -}}
{{- $url := ternary (printf "redis://%s:6379" (include "motewatch.nameOf" (list (first .) "redis"))) $redis.external.url $redis.enabled -}}
{{- $settings := dict -}}
{{- if or $redis.enabled $redis.existingSecret -}}
  {{- $_ := set $settings "redis_password_file" "/etc/motewatch/redis-password" -}}
  {{- if not (contains "@" $url) }}{{ $url = replace "://" (printf "://%s@" (last .)) $url }}{{ end -}}
{{- end -}}
{{- if $redis.external.caSecret }}{{ $url = print $url "?ssl_ca_certs=/etc/motewatch/redis-ca.crt" }}{{ end -}}
{{- set $settings "redis" $url | toJson -}}
{{- end -}}

{{/* The sources of /etc/motewatch that agents and aggregators share. Takes (list $ PART KEY-OF-REDIS-PASSWORD). */}}
{{- define "motewatch.files" -}}
{{- $ := first . }}{{ $part := index . 1 -}}
- secret:
    name: {{ include "motewatch.nameOf" (list $ $part) }}
- secret:
    name: {{ include "motewatch.secretOf" (list $ (splitList "-" $part | first)) | quote }}
    items: [{key: token, path: token}, {key: read-token, path: read-token}]
{{- if or $.Values.redis.enabled $.Values.redis.existingSecret }}
- secret:
    name: {{ include "motewatch.secretOf" (list $ "redis") | quote }}
    items: [{key: {{ last . }}, path: redis-password}]
{{- end }}
{{- with $.Values.redis.external.caSecret }}
- secret:
    name: {{ quote . }}
    items: [{key: ca.crt, path: redis-ca.crt}]
{{- end }}
{{- end -}}

{{/* Takes (list $ PART SETTINGS). A Secret, because a camera's or a webhook's address may hold a password. */}}
{{- define "motewatch.settings" -}}
apiVersion: v1
kind: Secret
metadata:
  {{- include "motewatch.metadata" (initial .) | nindent 2 }}
data:
  settings.yaml: {{ last . | toPrettyJson | b64enc }}
{{- end -}}

{{/* The start of every pod's spec. Takes (list $ VALUES). */}}
{{- define "motewatch.pod" -}}
{{- $ := first . -}}
# A Service named motewatch would set MOTEWATCH_PORT, which is one of our settings.
enableServiceLinks: false
automountServiceAccountToken: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  fsGroupChangePolicy: OnRootMismatch
  {{- range $name, $value := $.Values.podSecurityContext }}
  {{ $name }}: {{ toJson $value }}
  {{- end }}
{{- with $.Values.images.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $name, $value := pick (last .) "nodeSelector" "tolerations" "affinity" "runtimeClassName" }}
{{- with $value }}
{{ $name }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end -}}

{{/* What every container has. Takes (list $ IMAGE RESOURCES). */}}
{{- define "motewatch.container" -}}
image: {{ index . 1 | quote }}
imagePullPolicy: {{ (first .).Values.images.pullPolicy }}
resources: {{ last . | toJson }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}

{{/* Takes (list $ PART STORAGE ACCESS-MODE). It outlives the release. */}}
{{- define "motewatch.claim" -}}
{{- $storage := index . 2 -}}
{{- if not $storage.existingClaim -}}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "motewatch.metadata" (slice . 0 2) | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [{{ last . }}]
  resources: {requests: {storage: {{ $storage.size }}}}
  {{- with $storage.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end -}}
{{- end -}}

{{/* The volume of that claim. Takes (list $ PART STORAGE). */}}
{{- define "motewatch.volume" -}}
name: data
persistentVolumeClaim:
  claimName: {{ (last .).existingClaim | default (include "motewatch.nameOf" (initial .)) | quote }}
{{- end -}}

{{/* Takes (list $ NAME PART PORT-NAME PORT SERVICE-VALUES). Those of ports that serve metrics are labelled for scrapes. */}}
{{- define "motewatch.service" -}}
{{- $ := first . }}{{ $part := index . 2 }}{{ $port := index . 3 }}{{ $service := last . -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "motewatch.metadata" (list $ (index . 1)) | nindent 2 }}
    {{- if has $port (list "http" "metrics" "training") }}
    motewatch/job: motewatch-{{ splitList "-" $part | first }}
    {{- end }}
  {{- with $service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ $service.type | default "ClusterIP" }}
  {{- with $service.loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{ toJson . }}
  {{- end }}
  selector:
    {{- include "motewatch.selector" (list $ $part) | nindent 4 }}
    {{- if eq $part "study" }}
    ray.io/node-type: head
    {{- end }}
  ports:
    - name: {{ $port }}
      port: {{ index . 4 }}
      targetPort: {{ $port }}
      {{- with $service.nodePort }}
      nodePort: {{ . }}
      {{- end }}
{{- end -}}

{{/* A Deployment, up to the start of its pod's spec. Takes (list $ PART REPLICAS WHAT-RESTARTS-IT VALUES). */}}
{{- define "motewatch.deployment" -}}
{{- $ := first . }}{{ $part := slice . 0 2 -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "motewatch.metadata" $part | nindent 2 }}
spec:
  replicas: {{ index . 2 }}
  # A volume has one writer, and an old aggregator must not write to tables that a new one has migrated.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "motewatch.selector" $part | nindent 6 }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: motewatch
        {{- include "motewatch.selector" $part | nindent 8 }}
      annotations:
        motewatch/settings: {{ index . 3 | toJson | sha256sum | quote }}
    spec:
      {{- include "motewatch.pod" (list $ (last .)) | nindent 6 }}
{{- end -}}
