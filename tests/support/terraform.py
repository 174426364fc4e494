"""What `terraform show -json` prints for pools."""


def resource(kind, before, after, *, name="this", module="", actions=None, **marks):
    """`marks` are those of the change, such as `after_unknown`."""
    actions = actions or ["create" if before is None else "delete" if after is None else "update"]
    return {
        "address": ".".join(filter(None, (module, kind, name))),
        **({"module_address": module} if module else {}),
        "mode": "managed",
        "type": kind,
        "name": name,
        "change": {"actions": actions, "before": before, "after": after, **marks},
    }


def plan(*resources):
    return {"format_version": "1.2", "planned_values": {}, "resource_changes": list(resources)}


def taint(key, value=""):
    return {"key": key, "value": value, "effect": "NO_SCHEDULE"}


def node_group(name="batch", cluster="prod", **attributes):
    return {
        "cluster_name": cluster,
        "node_group_name": name,
        "ami_type": "AL2023_x86_64_STANDARD",
        "labels": None,
        "taint": [],
        **attributes,
    }


def eks(before, after, **rest):
    return resource("aws_eks_node_group", before, after, **rest)
