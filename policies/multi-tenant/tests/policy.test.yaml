# yaml-language-server: $schema=../../schema/policy-test.json
version: 1
policy: ../policy.yaml
now: 2027-01-15

namespaces:
  platform: {}
  security: {}
  shop: {tier: tenant, example.com/team: shop}
  homeless: {tier: tenant}

nodes:
  shared:
    labels: {kubernetes.io/os: linux, topology.kubernetes.io/zone: a}
  shop:
    labels: {kubernetes.io/os: linux, topology.kubernetes.io/zone: a, example.com/team: shop}
    taints: ["example.com/team=shop:NoSchedule"]
  pay:
    labels: {kubernetes.io/os: linux, topology.kubernetes.io/zone: b, example.com/team: pay}
    taints: ["example.com/team=pay:NoSchedule"]

cases:
  - name: a tenant on its own pool
    daemonSet:
      name: shop/cache
      pod: &at-home
        nodeSelector: {kubernetes.io/os: linux, example.com/team: shop}
        tolerations: [{key: example.com/team, value: shop}]
    expect: {verdict: admit}

  - name: a tenant on every pool
    daemonSet:
      name: shop/cache
      pod: &everywhere
        nodeSelector: {kubernetes.io/os: linux}
        tolerations: [{key: example.com/team, operator: Exists}]
    expect: {verdict: deny, rules: [{name: tenants-stay-home, nodes: [pay, shared]}]}

  - name: a tenant that has no team has no nodes
    daemonSet: {name: homeless/cache, pod: *at-home}
    expect: {verdict: deny, rules: [tenants-stay-home]}

  - name: the platform team is no tenant
    daemonSet: {name: platform/tuner, pod: *everywhere}
    expect: {verdict: admit}

  - name: a tenant that tolerates the GPUs, though there are none yet
    daemonSet:
      name: shop/cache
      pod:
        <<: *at-home
        tolerations: [{key: example.com/team, value: shop}, {key: nvidia.com/gpu, operator: Exists}]
    expect: {verdict: deny, rules: [tenants-tolerate-little]}

  - name: a monitor that misses a zone
    daemonSet:
      name: platform/prober
      labels: {tier: monitoring}
      pod: &linux {nodeSelector: {kubernetes.io/os: linux}}
    expect: {verdict: deny, rules: [{name: monitors-in-every-zone, nodes: [pay]}]}

  - name: no OS, before February
    daemonSet: {name: platform/tuner}
    expect: {verdict: warn, rules: [{name: declare-the-os, because: trial}]}

  - name: no OS, from February
    now: 2027-02-01
    daemonSet: {name: platform/tuner}
    expect: {verdict: deny, rules: [declare-the-os]}

  - name: being on call is not enough
    groups: [oncall]
    old: {pod: *everywhere}
    daemonSet: {name: security/edr, pod: *linux}
    expect: {verdict: deny, rules: [no-surprise-drops, security-agent-everywhere]}

  - name: break-glass names its incident, and warns
    groups: [oncall]
    old: {pod: *everywhere}
    daemonSet: {name: security/edr, annotations: {example.com/incident: INC-7}, pod: *linux}
    expect:
      verdict: warn
      rules:
        - {name: no-surprise-drops, because: exempt}
        - {name: security-agent-everywhere, because: exempt}

  - name: the last incident's annotation breaks no glass
    groups: [oncall]
    old: {annotations: {example.com/incident: INC-7}, pod: *everywhere}
    daemonSet: {name: security/edr, annotations: {example.com/incident: INC-7}, pod: *linux}
    expect: {verdict: deny}
