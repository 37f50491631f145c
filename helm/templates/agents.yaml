{{- range $agent := include "motewatch.agents" . | fromJsonArray }}
{{- $part := print "agent-" .name }}
{{- $settings := dict "site" .site "state" "/var/lib/motewatch/state" "cameras" .cameras "demo" .demo }}
{{- $_ := set $settings "spool_bytes" (div (include "motewatch.bytes" .storage.size) 2) }}
{{- $_ = merge $settings (dict "metrics" "0.0.0.0:9464" "read_token_file" "/etc/motewatch/read-token") }}
{{- $_ = merge $settings (include "motewatch.redisSettings" (list $ .site) | fromJson) }}
{{- if .grpc.enabled }}
  {{- $_ = merge $settings (dict "grpc" "0.0.0.0:50051" "tls_cert" "/etc/motewatch/tls.crt" "tls_key" "/etc/motewatch/tls.key") }}
{{- end }}
{{- $image := include "motewatch.image" (list $ "edge") }}
{{- $limits := dict "memory" (printf "%dMi" (add 2048 (mul 512 (add .demo (len .cameras))))) }}
{{- if .gpu }}
  {{- $image = print $image "-cuda" }}
  {{- $_ = set $settings "device" "cuda" }}
  {{- $_ = set $limits "nvidia.com/gpu" 1 }}
{{- end }}
{{- $settings = mustMergeOverwrite $settings .settings }}
---
{{ include "motewatch.settings" (list $ $part $settings) }}
---
{{ include "motewatch.claim" (list $ $part .storage "ReadWriteOnce") }}
---
{{ include "motewatch.service" (list $ $part $part "metrics" 9464 dict) }}
{{- if .grpc.enabled }}
---
{{ include "motewatch.service" (list $ (print "grpc-" .name) $part "grpc" 50051 .grpc.service) }}
{{- end }}
---
{{ include "motewatch.deployment" (list $ $part 1 (list $settings .grpc.hosts) $agent) }}
      containers:
        - name: agent
          {{- include "motewatch.container" (list $ $image (merge .resources (dict "limits" $limits))) | nindent 10 }}
          args: [agent, --config, /etc/motewatch/settings.yaml]
          # These are variables, so that `kubectl exec ... motewatch fleet` has them too.
          env:
            - {name: MOTEWATCH_TOKEN_FILE, value: /etc/motewatch/token}
            {{- if and .grpc.enabled (not .grpc.existingSecret) }}
            - {name: MOTEWATCH_CA, value: /etc/motewatch/ca.crt}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 9464}
            {{- if .grpc.enabled }}
            - {name: grpc, containerPort: 50051}
            {{- end }}
          # None of them depends on a camera or on the link: a restart would mend neither.
          startupProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 300}
          readinessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 10, failureThreshold: 6}
          volumeMounts:
            - {name: data, mountPath: /var/lib/motewatch}
            - {name: files, mountPath: /etc/motewatch, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- if .filesSecret }}
            - {name: secrets, mountPath: /secrets, readOnly: true}
            {{- end }}
            {{- range .volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {{ include "motewatch.volume" (list $ $part .storage) | indent 10 | trim }}
        - {name: tmp, emptyDir: {}}
        - name: files
          projected:
            defaultMode: 0440
            sources:
              {{- include "motewatch.files" (list $ $part (print "site-" .site)) | nindent 14 }}
              {{- if .grpc.enabled }}
              - secret:
                  name: {{ .grpc.existingSecret | default (include "motewatch.nameOf" (list $ (printf "grpc-%s-tls" .name))) | quote }}
              {{- end }}
        {{- with .filesSecret }}
        - {name: secrets, secret: {secretName: {{ quote . }}, defaultMode: 0440}}
        {{- end }}
        {{- range .volumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
