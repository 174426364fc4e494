"""One small DaemonSet, and changes to it that an API server accepts or refuses."""

import yaml

from webhook.inputs.files.documents import parse_documents

MINIMAL = """\
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: agent
spec:
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
    spec:
      containers:
      - name: agent
        image: agent:1
"""
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def document_of(text):
    (document,) = parse_documents(text.encode(), "test.yaml")
    return document


def in_container(line):
    return f"{MINIMAL}        {line}\n"


def in_pod(line):
    return f"{MINIMAL}      {line}\n"


def in_spec(line):
    return f"{MINIMAL}  {line}\n"


def without(*path):
    parent = manifest = yaml.safe_load(MINIMAL)
    for step in path[:-1]:
        parent = parent[step]
    del parent[path[-1]]
    return yaml.safe_dump(manifest)


def terms(text):
    return in_pod(f"affinity: {{nodeAffinity: {{{REQUIRED}: {{nodeSelectorTerms: {text}}}}}}}")


def expression(text):
    return terms(f"[{{matchExpressions: [{{{text}}}]}}]")


def field(text):
    return terms(f"[{{matchFields: [{{{text}}}]}}]")


def toleration(text):
    return in_pod(f"tolerations: [{{{text}}}]")


def rolling(text):
    return in_spec(f"updateStrategy: {{rollingUpdate: {{{text}}}}}")


def spread(text):
    return in_pod(f"topologySpreadConstraints: [{{{text}}}]")


def anti_affinity(text):
    return in_pod(f"affinity: {{podAntiAffinity: {{{REQUIRED}: [{{{text}}}]}}}}")


def image(name):
    return MINIMAL.replace("agent:1", name)


DIGEST = "sha256:" + "ab" * 32

ACCEPTED = [
    MINIMAL,
    MINIMAL.replace("  name: agent\nspec", "  generateName: agent-\nspec"),
    MINIMAL.replace("      labels:", "      creationTimestamp: null\n      labels:"),
    MINIMAL + "status: {desiredNumberScheduled: 3}\n",
    *map(image, ["agent", "agent:latest", "host:5000/agent", "IMAGE", "$IMAGE", "a:${TAG}"]),
    *map(image, [f"agent@{DIGEST}", f"agent:latest@{DIGEST}", "Host.example/agent", "a/B/c"]),
    terms("[{}]"),
    terms("[null]"),
    terms("[{matchExpressions: []}]"),
    expression("key: a, operator: Gt, values: [abc]"),
    expression("key: a, operator: In, values: ['']"),
    expression("key: a, operator: In, values: [null]"),
    expression("key: a, operator: Exists, values: []"),
    field("key: metadata.name, operator: NotIn, values: [node-1.example.com]"),
    in_pod("affinity: {}"),
    in_pod("affinity: {nodeAffinity: null}"),
    in_pod(f"affinity: {{nodeAffinity: {{{PREFERRED}: [{{weight: 1}}]}}}}"),
    in_pod("nodeSelector: {}"),
    in_pod("nodeSelector: {a: '', b: 'true'}"),
    in_pod("nodeSelector: {a: null}"),
    in_pod("nodeSelector: {affinity: high, tolerations: none, resources: few, labels: x}"),
    in_pod("tolerations:"),
    in_pod("tolerations: []"),
    in_pod("hostNetwork: false"),
    in_pod("nodeName: ''"),
    in_pod("priorityClassName: ''"),
    in_pod("serviceAccount: old"),
    in_pod("serviceAccountName: new"),
    in_pod("automountServiceAccountToken: false"),
    in_pod("terminationGracePeriodSeconds: 0"),
    in_pod("securityContext: {runAsUser: 0, sysctls: []}"),
    in_pod("dnsConfig: {options: [{name: ndots, value: '1'}, {name: edns0}]}"),
    in_pod("initContainers: [{name: sidecar, image: a, restartPolicy: Always}]"),
    in_pod("volumes: [{name: a}, {name: b, emptyDir: {sizeLimit: 0.5Gi}}]"),
    in_pod("volumes: [{name: a, hostPath: {path: /a}}, {name: b, secret: {secretName: b}}]"),
    in_pod("volumes: [{name: a, csi: {driver: d, readOnly: false, volumeAttributes: {a: ''}}}]"),
    in_pod("volumes: [{name: a, rbd: {monitors: [m], image: i}}]"),
    in_pod("volumes: [{name: a, projected: {sources: [{serviceAccountToken: {path: t}}]}}]"),
    in_pod(
        "volumes: [{name: a, ephemeral: {volumeClaimTemplate: {spec: "
        "{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}}}]"
    ),
    toleration("operator: Exists, key: '', value: '', effect: ''"),
    toleration("key: a"),
    toleration("key: a, effect: NoExecute, tolerationSeconds: 0"),
    toleration("key: a, effect: NoExecute, tolerationSeconds: 1e2"),
    spread("maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway"),
    anti_affinity("topologyKey: zone, labelSelector: {}, namespaceSelector: {}"),
    rolling("maxSurge: 10%, maxUnavailable: 0"),
    rolling("maxSurge: 1, maxUnavailable: 0%"),
    rolling("maxUnavailable: 100%"),
    in_spec("updateStrategy: {}"),
    in_spec("updateStrategy: {type: OnDelete}"),
    in_spec("updateStrategy: {type: OnDelete, rollingUpdate: {maxSurge: 1}}"),
    in_spec("minReadySeconds: 0"),
    in_spec("revisionHistoryLimit: 0"),
    in_container("resources: {}"),
    in_container("resources: {requests: {cpu: 0.1, memory: 1e9}, limits: {cpu: 1000m}}"),
    in_container("resources: {requests: {cpu: 100u, memory: null}}"),
    in_container("resources: {limits: {example.com/gpu: 1}}"),
    in_container("ports: [{containerPort: 80, hostPort: 0}]"),
    in_container("ports: [{containerPort: 80}]\n      hostNetwork: true"),
    in_container("args: ['', a]"),
    in_container(
        "env: [{name: A, value: ''}, {name: B, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]"
    ),
    in_container("env: [{name: A, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}]"),
    in_container("livenessProbe: {httpGet: {port: 80}, initialDelaySeconds: 0, periodSeconds: 0}"),
    in_container("readinessProbe: {grpc: {port: 80}}"),
    in_container("lifecycle: {preStop: {httpGet: {port: http}}}"),
]

# Each with a part of our message.
REFUSED = [
    (MINIMAL.replace("apps/v1", "extensions/v1beta1"), "removed in Kubernetes 1.16"),
    (MINIMAL.replace("apps/v1", "v1"), 'expected apps/v1, found "v1"'),
    (without("apiVersion"), "write `apiVersion: apps/v1`"),
    (without("kind"), "write `kind: DaemonSet`"),
    (without("metadata"), "metadata.name: missing"),
    (without("spec"), "spec.template: missing"),
    (without("spec", "selector"), "spec.selector: missing"),
    (without("spec", "selector", "matchLabels"), "spec.selector: must not be empty"),
    (without("spec", "template", "metadata"), "does not match spec.template.metadata.labels"),
    (without("spec", "template", "spec", "containers"), "containers: missing"),
    (without("spec", "template", "spec", "containers", 0, "image"), "image: missing"),
    (MINIMAL.replace("  name: agent\nspec", "  name: Agent\nspec"), "not a legal name"),
    (in_pod("- {name: agent, image: b}"), "another container is called agent"),
    (in_pod("nodeSelector: {master: true}"), 'write "true"'),
    (in_pod("nodeSelector: {ssd: yes}"), 'write "yes"'),
    (in_pod("nodeSelector: {version: 1.10}"), 'write "1.10"'),
    (in_pod("nodeSelector: [a]"), "expected a mapping, found a list"),
    (in_pod("nodeSelector: a=b"), 'expected a mapping, found "a=b"'),
    (in_pod("nodeSelector: {a: b c}"), "not a legal label value"),
    (in_pod("nodeSelector: {a/b/c: d}"), "not a legal label key"),
    (in_pod("nodeSelector: {matchLabels: {a: b}}"), "expected text, found a mapping"),
    (in_pod("nodeselector: {a: b}"), "did you mean nodeSelector?"),
    (in_pod("toleration: []"), "did you mean tolerations?"),
    (in_pod("priorityClass: high"), "did you mean priorityClassName?"),
    (in_pod("taints: []"), "taints belong to nodes"),
    (in_pod("nodeAffinity: {}"), "it belongs under spec.template.spec.affinity"),
    (in_pod("hostNetwork: 'true'"), "expected true or false"),
    (in_pod("nodeName: Node_1"), "not a legal name"),
    (in_pod("runtimeClassName: ''"), "not a legal name"),
    (in_pod("os: {name: Linux}"), "did you mean linux?"),
    (in_pod("restartPolicy: Never"), "use Always"),
    (in_pod("activeDeadlineSeconds: 5"), "not allowed in a DaemonSet"),
    (in_pod("tolerations: {operator: Exists}"), "expected a list"),
    (in_pod("tolerations: [null]"), "needs `operator: Exists`"),
    (in_pod("securityContext: {tolerations: []}"), "it belongs under spec.template.spec"),
    (in_spec("tolerations: []"), "not belong under spec; it belongs under spec.template.spec"),
    (in_spec("replicas: 3"), "a DaemonSet has no replicas"),
    (MINIMAL + "nodeSelector: {a: b}\n", "does not belong at the top level"),
    (in_container("nodeSelector: {a: b}"), "it belongs under spec.template.spec"),
    (in_container("requests: {cpu: 1}"), "belongs under spec.template.spec.containers.resources"),
    (in_container("env: [{name: A, value: 8080}]"), "put it in quotes"),
    (in_container("resources: {requests: {memory: 1GB}}"), "not a quantity"),
    (in_container("resources: {requests: {cpu: -1}}"), "must not be negative"),
    (in_container("resources: {requests: {cpus: 1}}"), "did you mean cpu?"),
    (in_container("resources: {requests: {cpu: 2}, limits: {cpu: 1}}"), "above the limit"),
    (in_container("resources: {requests: {example.com/gpu: 1}}"), "needs an equal limit"),
    (in_container("resources: {limits: {example.com/gpu: 0.5}}"), "must be a whole number"),
    (in_container("ports: [{containerPort: '80'}]"), "expected a whole number"),
    (in_container("ports: [{containerPort: 70000}]"), "not between 1 and 65535"),
    (in_container("ports: [{containerPort: 80, protocol: tcp}]"), "did you mean TCP?"),
    (
        in_container("ports: [{containerPort: 80, hostPort: 81}]\n      hostNetwork: true"),
        "must equal containerPort",
    ),
    (terms("[]"), "nodeSelectorTerms: missing"),
    (terms("[{key: a, operator: Exists}]"), "nodeSelectorTerms.matchExpressions"),
    (in_pod(f"affinity: {{nodeAffinity: {{{PREFERRED}: [{{weight: 0}}]}}}}"), "between 1 and 100"),
    (expression("key: a, operator: in, values: [b]"), "did you mean In?"),
    (expression("key: a, operator: In"), "In needs at least one value"),
    (expression("key: a, operator: In, value: b"), "did you mean values?"),
    (expression("key: a, operator: In, values: [true]"), 'write "true"'),
    (expression("key: a, operator: Exists, values: [b]"), "Exists takes no values"),
    (expression("key: a, operator: Gt, values: ['1', '2']"), "exactly one value"),
    (expression("key: a, operator: Gt, values: [1]"), 'write "1"'),
    (expression("operator: Exists"), "key: missing"),
    (field("key: spec.podCIDR, operator: In, values: [a]"), "use metadata.name"),
    (field("key: metadata.name, operator: In, values: [a, b]"), "exactly one value"),
    (field("key: metadata.name, operator: Exists"), "use In or NotIn"),
    (field("key: metadata.name, operator: In, values: [A]"), "not a legal name"),
    (toleration("effect: NoSchedule"), "needs `operator: Exists`"),
    (toleration("key: a, operator: Equals, value: b"), "did you mean Equal?"),
    (toleration("key: a, operator: Gt, value: b"), "use Equal or Exists"),
    (toleration("key: a, operator: Exists, value: b"), "Exists takes no value"),
    (toleration("key: a, value: true"), 'write "true"'),
    (toleration("key: a, values: [b]"), "did you mean value?"),
    (toleration("key: a, effect: noSchedule"), "did you mean NoSchedule?"),
    (toleration("key: a, effect: NoSchedule, tolerationSeconds: 5"), "effect: NoExecute"),
    (toleration("key: '*', operator: Exists"), "not a legal label key"),
    (spread("maxSkew: 0, topologyKey: zone, whenUnsatisfiable: DoNotSchedule"), "not between 1"),
    (spread("maxSkew: 1, topologyKey: zone"), "whenUnsatisfiable: missing"),
    (anti_affinity("labelSelector: {}"), "topologyKey: missing"),
    (rolling("maxSurge: 1"), "needs `maxUnavailable: 0`"),
    (rolling("maxUnavailable: 0"), "cannot be 0"),
    (rolling("maxUnavailable: '1'"), "unquoted whole number"),
    (rolling("maxUnavailable: 101%"), "up to 100%"),
    (in_spec("updateStrategy: {type: Recreate}"), "use RollingUpdate or OnDelete"),
]
