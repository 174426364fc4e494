# No image is published: build one and name it here. Empty means daemonguard:<chart's appVersion>.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

policy:
  # Your policy, as in `--set-file policy.text=policy.yaml`. Empty means the default policy.
  text: ""
  # Or a ConfigMap of your own, with one or more *.yaml keys.
  existingConfigMap: ""

# What the API server does when it gets no answer: Ignore admits the DaemonSet, Fail refuses it.
failurePolicy: Ignore
timeoutSeconds: 3
# Which namespaces are sent to the webhook at all. Empty means every one.
namespaceSelector: {}
# On AKS, keeps the platform from rewriting that selector.
aks: false

# Leaves node names out of denials and warnings.
hideNodeNames: false
# How long cluster data counts as fresh without word from the API server.
maxStaleness: 10m
# More arguments for `daemonguard serve`.
extraArgs: []

tls:
  # self-managed: the replicas make and renew their own certificates.
  # cert-manager: cert-manager does.
  # secret: you do; set secretName and caBundle.
  source: self-managed
  # For cert-manager: an issuer that fills ca.crt. Empty means a private CA that the chart sets up.
  issuerRef: {}
  # For secret: a Secret with tls.crt and tls.key, and the PEM text of the CA that signed it.
  secretName: ""
  caBundle: ""
  # PEM text. When set, /validate answers only clients with a certificate from this CA.
  clientCA: ""

ports:
  webhook: 8443
  metrics: 9090
hostNetwork: false

networkPolicy:
  enabled: false
  # NetworkPolicy peers that may reach each port. Empty means anyone.
  webhookFrom: []
  metricsFrom: []

# Objects for the Prometheus Operator.
monitoring:
  podMonitor: false
  prometheusRule: false
  labels: {}

replicas: 2
resources:
  requests:
    cpu: 100m
    memory: 192Mi
  limits:
    memory: 512Mi
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
podLabels: {}
podAnnotations: {}
