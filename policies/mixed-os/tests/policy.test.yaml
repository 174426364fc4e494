# yaml-language-server: $schema=../../schema/policy-test.json
version: 1
policy: ..

nodes:
  web: {count: 3, labels: {kubernetes.io/os: linux}}
  win-1: {labels: {kubernetes.io/os: windows}}
  win-2: {labels: {kubernetes.io/os: windows}, taints: ["os=windows:NoSchedule"]}

cases:
  - name: a DaemonSet that selects Linux is admitted
    daemonSet:
      name: tools/agent
      pod: &linux {nodeSelector: {kubernetes.io/os: linux}}
    expect: {verdict: admit, rules: []}

  - name: one that selects nothing is denied
    daemonSet: {name: tools/agent}
    expect:
      verdict: deny
      rules: [{name: one-operating-system, nodes: [win-1]}]

  - name: in kube-system it warns
    daemonSet: {name: kube-system/agent}
    expect: {verdict: warn, rules: [system-operating-system]}

  - name: spec.os is no selector
    daemonSet: {name: tools/agent, pod: {os: {name: linux}}}
    expect: {verdict: deny, rules: [one-operating-system, pods-can-start]}

  - name: an image for both may say so
    daemonSet:
      name: tools/agent
      pod:
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
                - matchExpressions:
                    - {key: kubernetes.io/os, operator: In, values: [linux, windows]}
    expect: {verdict: admit, rules: []}

  - name: a Windows variant with the Linux selector is denied
    daemonSet: {name: tools/agent-windows, pod: *linux}
    expect: {verdict: deny, rules: [windows-variants-on-windows]}

  - name: the two exporters cover each node once
    daemonSet:
      name: monitoring/windows-exporter
      pod:
        nodeSelector: {kubernetes.io/os: windows}
        tolerations: [{key: os, value: windows}]
    others: &node-exporter [{name: monitoring/node-exporter, pod: *linux}]
    expect: {verdict: admit, rules: []}

  - name: a tainted Windows node may not be left out
    daemonSet:
      name: monitoring/windows-exporter
      pod: &windows {nodeSelector: {kubernetes.io/os: windows}}
    others: *node-exporter
    expect:
      verdict: deny
      rules: [{name: an-exporter-on-each-node, nodes: [win-2]}]

  - name: a capital letter in the selector is stopped
    old: {pod: *windows}
    daemonSet: {name: tools/agent-windows, pod: {nodeSelector: {kubernetes.io/os: Windows}}}
    expect: {verdict: deny, rules: [no-surprise-drops, runs-somewhere, fields-take-effect]}
