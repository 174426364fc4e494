{{- if not (or .Values.policy.text .Values.policy.existingConfigMap .Values.policy.useDefault) }}
  {{- include "daemonguard.refuseToDropPolicy" . }}
{{- end }}
{{- if not .Values.policy.existingConfigMap -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: daemonguard-policy
  {{- include "daemonguard.namespaced" . | nindent 2 }}
data:
  {{- if .Values.policy.text }}
  policy.yaml: {{ toJson .Values.policy.text }}
  {{- else }}
  default.yaml: |
    {{- .Files.Get "files/default.yaml" | trimSuffix "\n" | nindent 4 | replace "\n    \n" "\n\n" }}
  {{- end }}
{{- end }}
