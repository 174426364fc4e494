{{- if .Values.tls.clientCA -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: daemonguard-client-ca
  {{- include "daemonguard.namespaced" . | nindent 2 }}
data:
  ca.crt: {{ toJson .Values.tls.clientCA }}
{{- end }}
