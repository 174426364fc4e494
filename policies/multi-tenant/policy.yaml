# yaml-language-server: $schema=../schema/policy.json
#
# For a cluster in which each team has its own namespaces and its own node pool. A new team or zone
# needs no new rule: give the team's namespaces the labels tier=tenant and example.com/team=NAME, and
# its nodes the label example.com/team=NAME and the taint example.com/team=NAME:NoSchedule.
#
# Whoever may label a namespace may change which rules hold there, so keep that from the tenants.
version: 1

message: the standard is at https://wiki.example.com/daemonsets

rules:
  - name: no-surprise-drops
    check: dropped-nodes
    except: [kube-system/*]

  - name: security-agent-everywhere
    check: coverage
    for: [security/*]
    nodes: linux
    min: 100%

  # An author can opt out by leaving the label off, so this guards against mistakes only.
  - name: monitors-in-every-zone
    check: coverage
    selector: tier=monitoring
    nodes: linux
    per: topology.kubernetes.io/zone
    min: 1

  - name: tenants-stay-home
    check: only-nodes
    namespaces: tier=tenant
    sameLabel: example.com/team

  # With the rule above, tolerating another team's taint opens none of its nodes.
  - name: tenants-tolerate-little
    check: allowed-tolerations
    namespaces: tier=tenant
    taints: [example.com/team]
    message: GPUs are booked through the platform team

  - name: declare-the-os
    check: mixed-platforms
    always: true
    except: [kube-system/*]
    action: deny
    denyFrom: 2027-02-01
    message: Windows nodes are coming

exemptions:
  # It holds for one change, prints a warning, and is logged, counted and alerted on.
  - for: ["*"]
    groups: [oncall]
    annotation: example.com/incident
    action: warn
    reason: break-glass
