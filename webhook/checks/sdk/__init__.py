"""All that a check's author needs. The types of a rule's fields are in `parameters`."""

from webhook.checks.sdk import edits
from webhook.checks.sdk.check import Action, Check
from webhook.checks.sdk.context import Context
from webhook.checks.sdk.finding import POD_SPEC, Finding, NoFixError, no_fix
from webhook.checks.sdk.placed import JudgedPlacement
from webhook.checks.sdk.settings import ClusterSettings
from webhook.placement.notes import Detail

__all__ = [
    "POD_SPEC",
    "Action",
    "Check",
    "ClusterSettings",
    "Context",
    "Detail",
    "Finding",
    "JudgedPlacement",
    "NoFixError",
    "edits",
    "no_fix",
]
