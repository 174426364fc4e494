# yaml-language-server: $schema=../../schema/policy-test.json
version: 1
policy: ..

nodes:
  general: {count: 3, labels: {kubernetes.io/os: linux}}
  spot-1:
    labels: {kubernetes.io/os: linux}
    taints: ["cloud.google.com/gke-spot=true:NoSchedule"]
  leaving-1:
    labels: {kubernetes.io/os: linux}
    taints: ["karpenter.sh/disrupted:NoSchedule"]
  fargate-1:
    labels: {kubernetes.io/os: linux, eks.amazonaws.com/compute-type: fargate}
    taints: ["eks.amazonaws.com/compute-type=fargate:NoSchedule"]

cases:
  - name: neither Fargate nor a node that is leaving counts against an agent
    daemonSet:
      name: logging/shipper
      pod:
        tolerations:
          - {key: kubernetes.azure.com/scalesetpriority, value: spot}
          - {key: CriticalAddonsOnly, operator: Exists}
          - {key: cloud.google.com/gke-spot, value: "true"}
          - {key: kubernetes.io/arch, value: arm64}
    expect: {verdict: admit, rules: []}

  - name: an agent may not miss the spot nodes
    daemonSet: {name: logging/shipper}
    expect:
      verdict: deny
      rules: [{name: agents-everywhere, nodes: [spot-1]}, agents-ready-for-new-pools]

  - name: pools that do not exist yet only warn
    daemonSet:
      name: logging/shipper
      pod: {tolerations: [{key: cloud.google.com/gke-spot, operator: Exists}]}
    expect: {verdict: warn, rules: [agents-ready-for-new-pools]}

  - name: a blanket toleration lands on Fargate, and is denied
    daemonSet: {name: tools/agent, pod: {tolerations: [{operator: Exists}]}}
    expect:
      verdict: deny
      rules:
        - {name: not-on-virtual-nodes, nodes: [fargate-1]}
        - no-blanket-tolerations
        - pods-can-start

  - name: a typo in a selector is stopped
    old: {}
    daemonSet: {name: tools/agent, pod: &typo {nodeSelector: {kubernetes.io/os: Linux}}}
    expect: {verdict: deny, rules: [no-surprise-drops, runs-somewhere, fields-take-effect]}

  - name: the provider is never held up
    old: {}
    daemonSet: {name: gmp-system/collector, pod: *typo}
    expect:
      verdict: admit
      rules: [{name: no-surprise-drops, because: exempt}]

  - name: an untainted Windows pool warns
    nodes:
      general: {count: 2, labels: {kubernetes.io/os: linux}}
      win-1: {labels: {kubernetes.io/os: windows}}
    daemonSet: {name: tools/agent}
    expect: {verdict: warn, rules: [one-operating-system]}
