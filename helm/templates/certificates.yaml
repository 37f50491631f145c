{{- /* One authority, made once, signs for Redis and for each agent. A certificate is made anew when its hosts change. */ -}}
{{- $wanted := dict -}}
{{- with .Values.redis -}}
  {{- if and .enabled .tls.enabled (not .tls.existingSecret) -}}
    {{- $service := printf "%s.%s.svc" (include "motewatch.nameOf" (list $ "redis-sites")) $.Release.Namespace -}}
    {{- $_ := set $wanted "redis-tls" (append .tls.hosts $service) -}}
  {{- end -}}
{{- end -}}
{{- range include "motewatch.agents" . | fromJsonArray -}}
  {{- if and .grpc.enabled (not .grpc.existingSecret) -}}
    {{- $service := printf "%s.%s.svc" (include "motewatch.nameOf" (list $ (print "grpc-" .name))) $.Release.Namespace -}}
    {{- $_ := set $wanted (printf "grpc-%s-tls" .name) (concat .grpc.hosts (list $service "localhost" "127.0.0.1")) -}}
  {{- end -}}
{{- end -}}

{{- if $wanted }}
{{- $authority := dict }}
{{- with lookup "v1" "Secret" .Release.Namespace (include "motewatch.nameOf" (list . "authority")) | dig "data" dict }}
  {{- $authority = buildCustomCert (get . "ca.crt") (get . "ca.key") }}
{{- else }}
  {{- $authority = genCA "motewatch authority" 3650 }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "motewatch.metadata" (list . "authority") | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
data:
  ca.crt: {{ b64enc $authority.Cert }}
  ca.key: {{ b64enc $authority.Key }}

{{- range $part, $hosts := $wanted }}
{{- $data := lookup "v1" "Secret" $.Release.Namespace (include "motewatch.nameOf" (list $ $part)) | dig "data" dict }}
{{- $facts := dict "ca.crt" (b64enc $authority.Cert) "hosts" (join "\n" $hosts | b64enc) }}
{{- if not (deepEqual $facts (pick $data "ca.crt" "hosts")) }}
  {{- $addresses := list }}{{ $names := list }}
  {{- range $hosts }}
    {{- if regexMatch "^[0-9.]+$|:" . }}{{ $addresses = append $addresses . }}{{ else }}{{ $names = append $names . }}{{ end }}
  {{- end }}
  {{- $made := genSignedCert $part $addresses $names 3650 $authority }}
  {{- $data = merge (dict "tls.crt" (b64enc $made.Cert) "tls.key" (b64enc $made.Key)) $facts }}
{{- end }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  {{- include "motewatch.metadata" (list $ $part) | nindent 2 }}
data: {{ toJson $data }}
{{- end }}
{{- end }}
