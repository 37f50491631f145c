{{- with .Values.aggregator }}{{ if .enabled }}
{{- $sqlite := not .postgresql.existingSecret }}
{{- $settings := dict "host" "0.0.0.0" "token_file" "/etc/motewatch/token" "read_token_file" "/etc/motewatch/read-token" }}
{{- $_ := merge $settings (include "motewatch.redisSettings" (list $ "aggregator") | fromJson) }}
{{- if $sqlite }}{{ $_ = set $settings "keep_bytes" (div (mul 2 (include "motewatch.bytes" .storage.size)) 3) }}{{ end }}
{{- if .ingress.enabled }}{{ $_ = set $settings "public_url" (print "https://" .ingress.host) }}{{ end }}
{{- $settings = mustMergeOverwrite $settings (deepCopy .settings) }}
{{- range $name, $rule := $settings.alerts }}
  {{- /* Helm's YAML reads the key `on` as true. */}}
  {{- if hasKey ($rule | default dict) "true" }}{{ $_ = unset (set $rule "on" (get $rule "true")) "true" }}{{ end }}
{{- end }}
{{ include "motewatch.settings" (list $ "aggregator" $settings) }}
{{- if $sqlite }}
---
{{ include "motewatch.claim" (list $ "aggregator" .storage "ReadWriteOnce") }}
{{- end }}
---
{{ include "motewatch.service" (list $ "aggregator" "aggregator" "http" 8080 .service) }}
---
{{ include "motewatch.deployment" (list $ "aggregator" .replicas $settings .) }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "motewatch.selector" (list $ "aggregator") | nindent 14 }}
      containers:
        - name: aggregator
          {{- include "motewatch.container" (list $ (include "motewatch.image" (list $ "cloud")) .resources) | nindent 10 }}
          args: [aggregator, --config, /etc/motewatch/settings.yaml]
          env:
            - name: MOTEWATCH_DB
              {{- if $sqlite }}
              value: sqlite:////var/lib/motewatch/motewatch.db
              {{- else }}
              valueFrom:
                secretKeyRef: {name: {{ quote .postgresql.existingSecret }}, key: {{ quote .postgresql.key }}}
              {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          # It has started once it reads Redis and stores, which may follow a long migration. After that it stays in
          # the Service when either is away, because the console is what tells people so.
          startupProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 1800}
          readinessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 10, failureThreshold: 6}
          volumeMounts:
            - {name: files, mountPath: /etc/motewatch, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- /* Without SQLite it is read-only, so replicas cannot each keep a database of their own by mistake. */}}
            - {name: data, mountPath: /var/lib/motewatch, readOnly: {{ not $sqlite }}}
            {{- if .filesSecret }}
            - {name: secrets, mountPath: /secrets, readOnly: true}
            {{- end }}
      volumes:
        {{- if $sqlite }}
        - {{ include "motewatch.volume" (list $ "aggregator" .storage) | indent 10 | trim }}
        {{- else }}
        - {name: data, emptyDir: {}}
        {{- end }}
        - {name: tmp, emptyDir: {}}
        - name: files
          projected:
            defaultMode: 0440
            sources:
              {{- include "motewatch.files" (list $ "aggregator" "aggregator") | nindent 14 }}
        {{- with .filesSecret }}
        - {name: secrets, secret: {secretName: {{ quote . }}, defaultMode: 0440}}
        {{- end }}
{{- if gt (int .replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "motewatch.metadata" (list $ "aggregator") | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "motewatch.selector" (list $ "aggregator") | nindent 6 }}
{{- end }}
{{- end }}{{ end }}
