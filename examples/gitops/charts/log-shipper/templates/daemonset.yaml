apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
spec:
  selector:
    matchLabels: {app: log-shipper}
  template:
    metadata:
      labels: {app: log-shipper}
    spec:
      nodeSelector:
        kubernetes.io/os: linux
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      containers:
        - name: log-shipper
          image: {{ .Values.image }}
