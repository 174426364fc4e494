# The rules that daemonguard and OPA both apply. three_rules.rego is the same for OPA.
version: 1
rules:
  - name: control-plane
    check: required-toleration
    taints: ["node-role.kubernetes.io/control-plane:NoSchedule"]
  - name: blanket
    check: blanket-toleration
  - name: covers
    check: coverage
    nodes: linux
    min: 100%
