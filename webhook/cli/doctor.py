"""`daemonguard doctor`: does the API server reach the webhook, and if not, why?"""

import click

from webhook.cli import options
from webhook.cli.output import show
from webhook.common.text import printable

COLOURS = {"ok": "green", "note": "cyan", "failed": "red", "unknown": "yellow"}


@click.command("doctor")
@options.kubeconfig_option
@options.context_option
@options.as_user_option
@options.as_group_option
@options.namespace_option_for("Where to send the dry run. Default: the webhook's namespace.")
@click.option(
    "--webhook-configuration",
    "configuration",
    metavar="NAME",
    default="daemonguard",
    show_default=True,
    help="The ValidatingWebhookConfiguration to examine.",
)
def command(
    kubeconfig: str | None,
    context: str | None,
    as_user: str | None,
    as_groups: tuple[str, ...],
    namespace: str | None,
    configuration: str,
) -> None:
    """Prove that the API server reaches the webhook.

    Sends a DaemonSet as a dry run. Exits with 1 for a fault, and with 2 if it could not send it.
    """
    from webhook.cluster.api import connect
    from webhook.install.diagnosis import diagnose

    api, statuses = connect(kubeconfig, context, as_user, as_groups), {}
    for subject, outcome in diagnose(api, configuration, namespace):
        statuses[subject] = outcome.status
        status = click.style(f"{outcome.status:<8}", fg=COLOURS[outcome.status])
        show(f"{status} {subject:<13} {printable(outcome.text)}")
        if outcome.advice:
            show(f"{'':<22} {printable(outcome.advice)}")
    if "failed" in statuses.values():
        raise SystemExit(1)
    raise SystemExit(0 if statuses["dry run"] == "ok" else 2)
