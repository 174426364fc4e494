{{- if eq .Values.tls.source "self-managed" -}}
# The replicas fill this. It is made here because a right to create cannot be limited by name,
# and it has no `data`, so that an upgrade or a sync leaves their certificates alone.
apiVersion: v1
kind: Secret
metadata:
  name: daemonguard-certificates
  {{- include "daemonguard.namespaced" . | nindent 2 }}
type: Opaque
{{- end }}
