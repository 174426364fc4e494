# yaml-language-server: $schema=../../schema/policy-test.json
version: 1
policy: ..

nodes:
  web: {count: 3, labels: {kubernetes.io/os: linux}, allocatable: {cpu: 2, memory: 8Gi}}
  db-1: {labels: {kubernetes.io/os: linux, disk: ssd}, allocatable: {cpu: 16, memory: 64Gi}}

cases:
  - name: a plain agent is admitted
    daemonSet: {name: tools/agent}
    expect: {verdict: admit, rules: []}

  - name: narrowing a selector is denied
    old: {}
    daemonSet: {name: tools/agent, pod: {nodeSelector: {disk: ssd}}}
    expect:
      verdict: deny
      rules: [{name: no-surprise-drops, nodes: [web-1, web-2, web-3]}]

  - name: in kube-system it warns
    old: {}
    daemonSet: {name: kube-system/agent, pod: {nodeSelector: {disk: ssd}}}
    expect: {verdict: warn, rules: [system-drops]}

  - name: a blanket toleration is denied
    daemonSet: {name: tools/agent, pod: {tolerations: [{operator: Exists}]}}
    expect: {verdict: deny, rules: [no-blanket-tolerations]}

  - name: an old offender can still get a new image
    old:
      pod: {tolerations: [{operator: Exists}], containers: [{image: "agent:1"}]}
    daemonSet:
      name: tools/agent
      pod: {tolerations: [{operator: Exists}], containers: [{image: "agent:2"}]}
    expect:
      verdict: warn
      rules: [{name: no-blanket-tolerations, because: existing}]

  - name: a network plugin may tolerate everything
    daemonSet: {name: calico-system/calico-node, pod: {tolerations: [{operator: Exists}]}}
    expect: {verdict: admit, rules: []}

  - name: requests that small nodes cannot meet are denied
    daemonSet:
      name: tools/agent
      pod: &large
        containers: [{resources: {requests: {cpu: 4}}}]
    expect:
      verdict: deny
      rules: [{name: pods-can-start, nodes: [web-1, web-2, web-3]}]

  - name: in kube-system they warn
    daemonSet: {name: kube-system/agent, pod: *large}
    expect: {verdict: warn, rules: [system-pods-can-start]}

  - name: a selector that matches nothing warns
    daemonSet: {name: tools/agent, pod: {nodeSelector: {accelerator: fpga}}}
    expect: {verdict: warn, rules: [runs-somewhere]}

  - name: landing on Windows by accident warns
    nodes:
      web: {count: 2, labels: {kubernetes.io/os: linux}}
      win-1: {labels: {kubernetes.io/os: windows}}
    daemonSet: {name: tools/agent}
    expect: {verdict: warn, rules: [one-operating-system]}

  - name: preferred affinity warns
    daemonSet:
      name: tools/agent
      pod:
        affinity:
          nodeAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
              - {weight: 1, preference: {matchExpressions: [{key: disk, operator: Exists}]}}
    expect: {verdict: warn, rules: [fields-take-effect]}
