{{- with .Values.redis }}{{ if .enabled }}
{{- $files := ($.Files.Glob "files/redis/*").AsConfig }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "motewatch.metadata" (list $ "redis") | nindent 2 }}
data:
  {{- $files | nindent 2 }}
---
{{ include "motewatch.claim" (list $ "redis" .storage "ReadWriteOnce") }}
---
{{ include "motewatch.service" (list $ "redis" "redis" "redis" 6379 dict) }}
{{- if .tls.enabled }}
---
{{ include "motewatch.service" (list $ "redis-sites" "redis" "rediss" 6380 .tls.service) }}
{{- end }}
---
{{ include "motewatch.deployment" (list $ "redis" (ternary 0 1 .stopped) (list $files (include "motewatch.sites" $) .tls.hosts) .) }}
      containers:
        - name: redis
          {{- include "motewatch.container" (list $ $.Values.images.redis .resources) | nindent 10 }}
          command: [sh, /etc/redis/start.sh, /secrets, --maxmemory, {{ quote .maxmemory }}]
          ports:
            - {name: redis, containerPort: 6379}
            {{- if .tls.enabled }}
            - {name: rediss, containerPort: 6380}
            {{- end }}
          startupProbe: {tcpSocket: {port: redis}, periodSeconds: 2, failureThreshold: 60}
          readinessProbe: {tcpSocket: {port: redis}}
          livenessProbe: {tcpSocket: {port: redis}, failureThreshold: 6}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: files, mountPath: /etc/redis, readOnly: true}
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {{ include "motewatch.volume" (list $ "redis" .storage) | indent 10 | trim }}
        - {name: tmp, emptyDir: {}}
        - {name: files, configMap: {name: {{ include "motewatch.nameOf" (list $ "redis") }}}}
        - name: secrets
          projected:
            defaultMode: 0440
            sources:
              - secret:
                  name: {{ include "motewatch.secretOf" (list $ "redis") | quote }}
              {{- if .tls.enabled }}
              - secret:
                  name: {{ .tls.existingSecret | default (include "motewatch.nameOf" (list $ "redis-tls")) | quote }}
                  items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
              {{- end }}
{{- end }}{{ end }}
