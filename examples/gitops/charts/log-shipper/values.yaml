image: registry.example/log-shipper:2.3
tolerations:
  - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
