# The comment above a value is its entry in docs/reference/chart.md: run `make generate`.

# The whole reference. Empty means `daemonguard`, tagged with the chart's version.
image: ""
# As in a pod.
imagePullPolicy: IfNotPresent
imagePullSecrets: []

policy:
  # Your policy, as in `--set-file policy.text=policy.yaml`. Empty means the default policy.
  text: ""
  # Or a ConfigMap of your own, with one or more `*.yaml` keys.
  existingConfigMap: ""
  # An upgrade that would replace your policy with the default one fails, unless this is set.
  useDefault: false

# With no answer, `Ignore` admits the DaemonSet and `Fail` refuses it.
failurePolicy: Ignore
# How long the API server waits.
timeoutSeconds: 3
# Which namespaces are reviewed at all. Empty means every one.
namespaceSelector: {}
# On AKS, keeps the platform from rewriting that selector.
aks: false

# Hides node names and label values even from users who may list nodes.
hideNodeNames: false
# How long cluster data counts as fresh without word from the API server.
maxStaleness: 10m
# This cluster's name, for reports and the policy's `clusters`.
clusterName: ""
policyReports:
  # Keeps the audit in the cluster as policy reports, and grants the rights for that.
  enabled: false
# More arguments for `daemonguard serve`.
extraArgs: []

tls:
  # Who makes the certificates: the replicas, `cert-manager`, or you (`secret`).
  source: self-managed
  # For `cert-manager`: the `name`, `kind` and `group` of an issuer that fills `ca.crt`. Empty means a private CA.
  issuerRef: {}
  # For `secret`: a Secret with `tls.crt` and `tls.key`, and the PEM text of its CA.
  secretName: ""
  caBundle: ""
  # PEM text. When set, a caller must show a certificate from this CA.
  clientCA: ""

ports:
  # 1024 or above, since the container is not root.
  webhook: 8443
  metrics: 9090
# For a control plane that cannot reach pod addresses.
hostNetwork: false

networkPolicy:
  # Limits ingress to the two ports.
  enabled: false
  # NetworkPolicy peers that may reach each port. Empty means anyone.
  webhookFrom: []
  metricsFrom: []
  # Adds the konnectivity-agent pods of `kube-system` to `webhookFrom`, as GKE and AKS need.
  konnectivity: false

monitoring:
  # Objects for the Prometheus Operator, and the labels by which it selects them.
  podMonitor: false
  prometheusRule: false
  labels: {}

# Spread over nodes where possible. A disruption budget lets one go at a time.
replicas: 2
# As in a container.
resources:
  requests:
    cpu: 100m
    memory: 192Mi
  limits:
    memory: 512Mi
# The image is for Linux.
nodeSelector:
  kubernetes.io/os: linux
# As in a pod.
priorityClassName: ""
tolerations: []
affinity: {}
podLabels: {}
podAnnotations: {}
