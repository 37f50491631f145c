{{- /* Values that the schema lets through, and that would not give a working system. */ -}}
{{- $agents := include "motewatch.agents" . | fromJsonArray -}}
{{- $names := list -}}
{{- range $agents -}}
  {{- if has .name $names }}{{ fail (printf "agents: there are two named %s." .name) }}{{ end -}}
  {{- $names = append $names .name -}}
  {{- if and .demo .cameras }}{{ fail (printf "agents: %s has both cameras and demo. Give one." .name) }}{{ end -}}
  {{- $cameras := list }}{{ $agent := .name -}}
  {{- range .cameras -}}
    {{- $name := kindIs "map" . | ternary . dict | dig "name" "" -}}
    {{- if and $name (has $name $cameras) }}{{ fail (printf "agents: %s has two cameras named %s." $agent $name) }}{{ end -}}
    {{- $cameras = append $cameras $name -}}
  {{- end -}}
{{- end -}}
{{- range include "motewatch.sites" . | fromJsonArray -}}
  {{- if has . (list "default" "aggregator") }}{{ fail (printf "A site cannot be named %s: Redis has that user already." .) }}{{ end -}}
{{- end -}}

{{- with .Values.aggregator -}}
  {{- if and .enabled (gt (int .replicas) 1) (not .postgresql.existingSecret) -}}
    {{- fail "aggregator.replicas: several aggregators cannot share SQLite. Set aggregator.postgresql.existingSecret." -}}
  {{- end -}}
  {{- if and .ingress.enabled (not .ingress.host) }}{{ fail "aggregator.ingress.host is needed." }}{{ end -}}
{{- end -}}

{{- with .Values.redis -}}
  {{- /* Not in the schema, whose message would quote the address. */ -}}
  {{- if regexMatch "//.*:.*@" .external.url -}}
    {{- fail "redis.external.url holds a password. Put that in the Secret that redis.existingSecret names." -}}
  {{- end -}}
  {{- if not (regexMatch "^(rediss?://[^/?# ]+(/[0-9]+)?)?$" .external.url) -}}
    {{- fail "redis.external.url should be redis://HOST:PORT, or rediss://HOST:PORT for TLS." -}}
  {{- end -}}
  {{- if and .enabled (or .external.url .external.caSecret) -}}
    {{- fail "redis.external is given, so set redis.enabled to false." -}}
  {{- end -}}
  {{- if and (not .enabled) (not .external.url) (or $agents $.Values.aggregator.enabled) -}}
    {{- fail "Agents and aggregators need Redis. Set redis.enabled, or redis.external.url." -}}
  {{- end -}}
  {{- if and .external.caSecret (not (hasPrefix "rediss://" .external.url)) -}}
    {{- fail "redis.external.caSecret is for TLS, so redis.external.url should start with rediss://." -}}
  {{- end -}}
  {{- if and .sites (not (and .enabled .tls.enabled)) -}}
    {{- fail "redis.sites connect from elsewhere, so they need redis.enabled and redis.tls.enabled." -}}
  {{- end -}}
  {{- if and .tls.enabled (not (or .tls.hosts .tls.existingSecret)) -}}
    {{- fail "redis.tls.hosts is needed: the names or addresses that sites will connect to." -}}
  {{- end -}}
{{- end -}}

{{- with .Values.study -}}
  {{- if and .enabled (not (and .name .data)) }}{{ fail "study.name and study.data are needed." }}{{ end -}}
{{- end -}}
