"""The names that 0.1.0 gave to a check's author, so that a check written then still runs."""

import sys

from webhook.checks.sdk import check, context, edits, finding, parameters

vars(context)["Case"] = context.Context
_MODULES = {
    "base": check,
    "case": context,
    "edits": edits,
    "finding": finding,
    "parameters": parameters,
}
sys.modules.update({f"{__name__}.{name}": module for name, module in _MODULES.items()})
