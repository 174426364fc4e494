"""`daemonguard doctor`: does the API server reach the webhook, and if not, why?"""

import click

from webhook.cli.options import FILE, impersonation_options, namespace_option_for
from webhook.cli.output import show
from webhook.common.text import printable

COLOURS = {"ok": "green", "note": "cyan", "failed": "red", "unknown": "yellow"}


@click.command("doctor")
@click.option("--kubeconfig", type=FILE, metavar="FILE", help="The kubeconfig to use.")
@click.option("--context", metavar="NAME", help="The kubeconfig's context to use.")
@impersonation_options
@namespace_option_for("Where to send the dry run.  [default: the webhook's own namespace]")
@click.option(
    "--webhook-configuration",
    "configuration",
    metavar="NAME",
    default="daemonguard",
    show_default=True,
    help="The ValidatingWebhookConfiguration to examine.",
)
@click.pass_context
def command(
    ctx: click.Context,
    kubeconfig: str | None,
    context: str | None,
    as_user: str | None,
    as_groups: tuple[str, ...],
    namespace: str | None,
    configuration: str,
) -> None:
    """Prove that the API server reaches the webhook.

    Sends a DaemonSet as a server-side dry run, so nothing in the cluster changes. Exits with 1 if
    it finds a fault, and with 2 if it could not make the dry run.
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
        ctx.exit(1)
    ctx.exit(0 if statuses["dry run"] == "ok" else 2)
