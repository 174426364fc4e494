# three-rules.yaml for OPA, written for speed. It finds the missed nodes cause by cause, so that
# each pass over the nodes is a bare comparison, and it weighs each distinct taint once.
# It knows no matchFields, Gt, Lt or temporary taints, and it names no cause and no fix.
package admission

template := input.request.object.spec.template.spec

conditions := {
	"not-ready": "NoExecute",
	"unreachable": "NoExecute",
	"disk-pressure": "NoSchedule",
	"memory-pressure": "NoSchedule",
	"pid-pressure": "NoSchedule",
	"unschedulable": "NoSchedule",
}

passes(taint) if taint.effect == "PreferNoSchedule"

passes(taint) if conditions[trim_prefix(taint.key, "node.kubernetes.io/")] == taint.effect

passes(taint) if {
	toleration := template.tolerations[_]
	object.get(toleration, "key", taint.key) == taint.key
	object.get(toleration, "effect", taint.effect) == taint.effect
	same_value(toleration, taint)
}

same_value(toleration, _) if toleration.operator == "Exists"

same_value(toleration, taint) if object.get(toleration, "value", "") == object.get(taint, "value", "")

labelled(key, value) := {name | data.nodes[name].metadata.labels[key] == value}

having(key) := {name | data.nodes[name].metadata.labels[key]}

linux := labelled("kubernetes.io/os", "linux")

with_any(key, values) := linux if {
	key == "kubernetes.io/os"
	"linux" in values
} else := {name | data.nodes[name].metadata.labels[key] in values}

failing(e) := linux - with_any(e.key, e.values) if e.operator == "In"

failing(e) := linux & with_any(e.key, e.values) if e.operator == "NotIn"

failing(e) := linux - having(e.key) if e.operator == "Exists"

failing(e) := linux & having(e.key) if e.operator == "DoesNotExist"

off_selector := union({(linux - with_any(key, [value])) | value := template.nodeSelector[key]})

off_affinity := intersection({nodes |
	term := template.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[_]
	nodes := union({failing(e) | e := term.matchExpressions[_]})
})

tainted := [[name, taint] | taint := data.nodes[name].spec.taints[_]]

untolerated := {taint |
	some taint in {pair[1] | pair := tainted[_]}
	not passes(taint)
}

off_taints := {pair[0] | pair := tainted[_]; untolerated[pair[1]]}

missed := (off_selector | off_affinity) | (linux & off_taints)

problems contains "the control-plane taint is not tolerated" if {
	not passes({"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"})
}

problems contains "a blanket toleration has no key" if {
	toleration := template.tolerations[_]
	not toleration.key
}

problems contains sprintf("covers %d of %d nodes", [count(linux) - count(missed), count(linux)]) if {
	count(missed) > 0
}

review := {
	"apiVersion": "admission.k8s.io/v1",
	"kind": "AdmissionReview",
	"response": {
		"uid": input.request.uid,
		"allowed": count(problems) == 0,
		"status": {"code": 403, "message": concat("\n", problems)},
	},
}
