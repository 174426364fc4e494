apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  x509: {clientCAFile: /opt/kubernetes/pki/ca.crt}
runtimeRequestTimeout: 10m
# The tests bring about both pressures, and need not wait five minutes for each to end.
evictionHard: {nodefs.available: 30%, pid.available: "1000"}
evictionPressureTransitionPeriod: 10s
