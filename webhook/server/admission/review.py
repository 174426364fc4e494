"""AdmissionReview v1: the request as it arrives, and the answer as it leaves."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic_core import to_json
from werkzeug.exceptions import BadRequest, RequestEntityTooLarge

from webhook.common.deep_json import TooCrowdedError, parse_json
from webhook.common.text import shortened
from webhook.kube.raw import Json, field_at
from webhook.results.verdict import Result, RuleFinding

API_VERSION = "admission.k8s.io/v1"
_LONGEST_TEXT = 512  # above any name that Kubernetes allows; keeps the log's lines short
_LONGEST_NAME = 253


class Review(NamedTuple):
    """Only `uid` is sure to be there: with it an answer is possible, and so one is owed."""

    uid: str
    operation: str
    kind: str
    subresource: str
    namespace: str
    name: str
    user: str
    groups: tuple[str, ...]
    user_info: Json
    dry_run: bool
    new: Any
    old: Any
    trusted: bool  # False if anyone may have sent it, so that `user` proves nothing

    def __str__(self) -> str:
        return f"NodePool {self.name}" if self.is_of_pool else f"{self.namespace}/{self.name}"

    @property
    def is_of_pool(self) -> bool:
        return self.kind == "NodePool.karpenter.sh"

    @property
    def is_of_write(self) -> bool:
        """Whether it creates or updates a DaemonSet. No other is denied for want of a verdict."""
        return not self.is_of_pool and self.operation != "DELETE"

    @property
    def stable_name(self) -> str:
        """The name, without the random suffix that each try at a create would get."""
        prefix = field_at(self.new, "metadata", "generateName") if self.old is None else None
        generated = isinstance(prefix, str) and prefix and self.name.startswith(prefix)
        return (str(prefix) if generated else self.name)[:_LONGEST_NAME]


class Decision(NamedTuple):
    verdict: str  # admit, warn or deny
    denial: str = ""
    warnings: Sequence[str] = ()
    findings: Sequence[RuleFinding] = ()
    unchecked: bool = False
    note: str = ""  # why the policy was not applied, when it was not
    result: Result | None = None  # whole, whatever the requester may see

    @property
    def headline(self) -> str:
        return shortened(self.denial.partition("\n")[0], _LONGEST_TEXT)


def parse_review(body: bytes | bytearray, *, trusted: bool = True) -> Review:
    try:
        document = parse_json(body)
    except TooCrowdedError as error:
        raise RequestEntityTooLarge(f"the body holds too many values: {error}") from None
    except ValueError as error:
        raise BadRequest(f"the body is not JSON: {error}") from None
    if not isinstance(document, dict) or document.get("kind") != "AdmissionReview":
        raise BadRequest("the body is not an AdmissionReview")
    if document.get("apiVersion") != API_VERSION:
        raise BadRequest(f"the apiVersion of the AdmissionReview is not {API_VERSION}")
    request = document.get("request")
    if not isinstance(request, dict):
        raise BadRequest("the AdmissionReview has no request")
    uid = request.get("uid")
    if not isinstance(uid, str) or not 0 < len(uid) <= _LONGEST_TEXT:
        raise BadRequest(f"request.uid must be a string of 1 to {_LONGEST_TEXT} characters")

    new, old = request.get("object"), request.get("oldObject")
    # The deletion of a collection names no object in the request itself.
    metadata = field_at(new or old, "metadata")
    user = request.get("userInfo")
    groups = field_at(user, "groups")
    return Review(
        uid=uid,
        operation=_text(request.get("operation")),
        kind=_kind(request.get("kind")),
        subresource=_text(request.get("subResource")),
        namespace=_text(request.get("namespace") or field_at(metadata, "namespace")),
        name=_text(request.get("name") or field_at(metadata, "name")),
        user=_text(field_at(user, "username")),
        groups=tuple(name for name in groups if type(name) is str) if type(groups) is list else (),
        user_info=user if isinstance(user, dict) else {},
        dry_run=request.get("dryRun") is True,
        new=new,
        old=old,
        trusted=trusted,
    )


def answer(review: Review, decision: Decision) -> bytes:
    annotations = {"verdict": decision.verdict}
    if decision.findings:
        annotations["findings"] = ",".join(map(_outcome, decision.findings))
    exemptions = filter(None, (finding.exemption for finding in decision.findings))
    if used := dict.fromkeys(
        f"{exemption.citation}: {exemption.reason}" for exemption in exemptions
    ):
        annotations["exemptions"] = "; ".join(used)
    if decision.unchecked:
        annotations["unchecked"] = "true"
    response: dict[str, object] = {
        "uid": review.uid,
        "allowed": decision.verdict != "deny",
        "auditAnnotations": annotations,
    }
    if decision.verdict == "deny":
        # With 422 kubectl would hide the message, and 409 it would retry.
        response["status"] = {"code": 403, "reason": "Forbidden", "message": decision.denial}
    if decision.warnings:
        response["warnings"] = decision.warnings
    return to_json({"apiVersion": API_VERSION, "kind": "AdmissionReview", "response": response})


def _outcome(finding: RuleFinding) -> str:
    because = f"({finding.because})" if finding.because else ""
    return f"{finding.rule.name}={finding.action}{because}"


def _text(value: object) -> str:
    return value[:_LONGEST_TEXT] if isinstance(value, str) else ""


def _kind(stated: object) -> str:
    """As in `DaemonSet.apps`, since a custom resource may be called DaemonSet too."""
    if not isinstance(stated, dict):
        return ""
    return f"{_text(stated.get('kind'))}.{_text(stated.get('group'))}".strip(".")
