# Admitted: it runs on the nodes with SSDs alone.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ssd-cache
  namespace: storage
spec:
  selector:
    matchLabels: {app: ssd-cache}
  template:
    metadata:
      labels: {app: ssd-cache}
    spec:
      nodeSelector:
        kubernetes.io/os: linux
        disk: ssd
      containers:
        - name: ssd-cache
          image: registry.example/ssd-cache:1.0
          resources:
            requests: {cpu: "2", memory: 8Gi}
