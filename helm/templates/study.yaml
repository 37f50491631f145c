{{- /* KubeRay never runs a changed RayJob again, so a changed study gets a new name, and takes the old one's place. */ -}}
{{- define "motewatch.studyJob" -}}
{{ include "motewatch.name" . }}-study-{{ list .Values.study (include "motewatch.image" (list . "trainer")) | toJson | sha256sum | trunc 8 }}
{{- end -}}

{{- /* The template of a pod that runs Ray, up to its container's ports. Takes (list $ VALUES RESOURCES SHARED). */ -}}
{{- define "motewatch.rayPod" -}}
{{- $ := first . }}{{ $study := $.Values.study }}{{ $shared := last . -}}
metadata:
  labels:
    {{- include "motewatch.selector" (list $ "study") | nindent 4 }}
spec:
  {{- include "motewatch.pod" (list $ (index . 1)) | nindent 2 }}
  {{- with $study.serviceAccountName }}
  serviceAccountName: {{ quote . }}
  {{- end }}
  volumes:
    - {name: tmp, emptyDir: {}}
    - {name: cache, emptyDir: {}}
    - name: files
      projected:
        defaultMode: 0440
        sources:
          - secret: {name: {{ include "motewatch.nameOf" (list $ "study") }}}
          - secret: {name: {{ include "motewatch.secretOf" (list $ "study") | quote }}, items: [{key: read-token, path: read-token}]}
    {{- if $shared }}
    - {{ include "motewatch.volume" (list $ "study" $study.storage) | indent 6 | trim }}
    {{- end }}
  containers:
    - name: ray
      {{- include "motewatch.container" (list $ (include "motewatch.image" (list $ "trainer")) (index . 2)) | nindent 6 }}
      {{- with $study.envSecret }}
      envFrom: [{secretRef: {name: {{ quote . }}}}]
      {{- end }}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        - {name: cache, mountPath: /home/motewatch/.cache}
        - {name: files, mountPath: /etc/motewatch, readOnly: true}
        {{- if $shared }}
        - {name: data, mountPath: /shared}
        {{- end }}
      # Some releases of KubeRay would probe with wget, which the image lacks.
      {{- $probe := "httpGet: {path: /api/local_raylet_healthz, port: 52365}, timeoutSeconds: 10" }}
      startupProbe: { {{- $probe }}, periodSeconds: 2, failureThreshold: 300}
      readinessProbe: { {{- $probe }}, failureThreshold: 12}
      livenessProbe: { {{- $probe }}, failureThreshold: 60}
{{- end -}}

{{- with .Values.study }}{{ if .enabled }}
{{- $shared := or .storage.existingClaim (not (and (hasPrefix "s3://" .data) (hasPrefix "s3://" .out))) }}
{{- $settings := dict "data" .data "out" .out "address" "auto" "wait_s" 600 }}
{{- $_ := merge $settings (dict "metrics" "0.0.0.0:9464" "token_file" "/etc/motewatch/read-token") }}
{{ include "motewatch.settings" (list $ "study" (mustMergeOverwrite $settings .settings)) }}
{{- if $shared }}
---
{{ include "motewatch.claim" (list $ "study" .storage "ReadWriteMany") }}
{{- end }}
---
{{ include "motewatch.service" (list $ "study" "study" "training" 9464 dict) }}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  {{- $metadata := include "motewatch.metadata" (list $ "study") | fromYaml }}
  {{- set $metadata "name" (include "motewatch.studyJob" $) | toYaml | nindent 2 }}
spec:
  # This passes through two shells, so all free text is in the file, and the schema keeps the name plain.
  entrypoint: motewatch tune {{ .name }} --config /etc/motewatch/settings.yaml
  shutdownAfterJobFinishes: true
  # Long enough for the last scrape.
  ttlSecondsAfterFinished: 60
  # A new try resumes the study, for instance after the head's node was lost.
  backoffLimit: 2
  # KubeRay's own would not pass the restricted level.
  submitterPodTemplate:
    metadata:
      labels:
        {{- include "motewatch.selector" (list $ "study") | nindent 8 }}
    spec:
      {{- include "motewatch.pod" (list $ .head) | nindent 6 }}
      restartPolicy: Never
      volumes: [{name: tmp, emptyDir: {}}]
      containers:
        - name: submitter
          {{- $resources := dict "requests" (dict "cpu" "100m" "memory" "256Mi") "limits" (dict "memory" "1Gi") }}
          {{- include "motewatch.container" (list $ (include "motewatch.image" (list $ "trainer")) $resources) | nindent 10 }}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
  rayClusterSpec:
    rayVersion: {{ quote .rayVersion }}
    authOptions: {mode: token}
    headGroupSpec:
      rayStartParams: {num-cpus: "0", num-gpus: "0"}
      template:
        {{- include "motewatch.rayPod" (list $ .head .head.resources $shared) | nindent 8 }}
              ports:
                - {name: gcs-server, containerPort: 6379}
                - {name: dashboard, containerPort: 8265}
                - {name: training, containerPort: 9464}
    workerGroupSpecs:
      {{- range .workers }}
      {{- $group := mustMergeOverwrite (deepCopy $.Values.study.workerDefaults) . }}
      {{- if $group.gpus }}{{ $_ = merge $group.resources (dict "limits" (dict "nvidia.com/gpu" $group.gpus)) }}{{ end }}
      - groupName: {{ quote .name }}
        replicas: {{ $group.replicas }}
        minReplicas: {{ $group.replicas }}
        maxReplicas: {{ $group.replicas }}
        rayStartParams: {}
        template:
          {{- include "motewatch.rayPod" (list $ $group $group.resources $shared) | nindent 10 }}
      {{- end }}
{{- end }}{{ end }}
