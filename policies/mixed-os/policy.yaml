# yaml-language-server: $schema=../schema/policy.json
#
# For clusters with Linux and Windows nodes. Every DaemonSet says which it is for, and an agent
# with a variant for each covers every node once. It assumes that Windows variants have `windows`
# in their names.
version: 1

rules:
  # Windows nodes are not always tainted, and a Linux image never starts there.
  - name: one-operating-system
    check: mixed-platforms
    except: [kube-system/*]
    action: deny
    message: if the image really is for both, list both in a required node affinity

  # Cloud providers and installers update kube-system, and cannot read a denial.
  - name: system-operating-system
    check: mixed-platforms
    for: [kube-system/*]

  # Catches a selector that was copied from the Linux variant.
  - name: windows-variants-on-windows
    check: only-nodes
    for: ["*/*windows*"]
    except: [kube-system/*]
    nodes: windows

  # node-exporter and windows-exporter are one agent. Add a rule like this for each such pair.
  - name: an-exporter-on-each-node
    check: one-per-node
    for: [monitoring/node-exporter, monitoring/windows-exporter]

  # `spec.os` selects nothing: the controller still creates pods that the kubelet refuses.
  - name: pods-can-start
    check: blocked-nodes
    except: [kube-system/*]

  # `Windows` for `windows` is enough to lose every node.
  - name: no-surprise-drops
    check: dropped-nodes
    except: [kube-system/*]

  - name: runs-somewhere
    check: empty-coverage

  - name: fields-take-effect
    check: ineffective-placement
