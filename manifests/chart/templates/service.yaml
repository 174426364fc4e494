apiVersion: v1
kind: Service
metadata:
  name: daemonguard
  {{- include "daemonguard.namespaced" . | nindent 2 }}
spec:
  selector:
    {{- include "daemonguard.selector" . | nindent 4 }}
  ports:
    - name: webhook
      port: {{ .Values.ports.webhook }}
      targetPort: webhook
