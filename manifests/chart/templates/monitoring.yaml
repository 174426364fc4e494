{{- $labels := merge (include "daemonguard.labels" . | fromYaml) .Values.monitoring.labels }}
{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: daemonguard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "daemonguard.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      # The audit's `namespace` label is the DaemonSet's, and must win over this pod's.
      honorLabels: true
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: daemonguard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- toYaml $labels | nindent 4 }}
spec:
  {{- $ours := print "$labels.namespace " (quote .Release.Namespace) }}
  {{- $rules := .Files.Get "files/alerts.yaml" | replace `$labels.namespace "daemonguard"` $ours }}
  {{- $rules | fromYaml | toYaml | nindent 2 }}
{{- end }}
