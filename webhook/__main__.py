"""The process's entry point."""

import gc
import io
import os
import sys
from collections.abc import Callable


def _daemonguard() -> Callable[..., object]:
    from webhook.cli.main import main

    return main


def run(
    load_command: Callable[[], Callable[..., object]] = _daemonguard, name: str = "daemonguard"
) -> None:
    # Together these save a fifth of a short command's time: collections among freshly imported
    # modules, a search of every installed package for plugins, and a last collection at exit.
    gc.set_threshold(200_000)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    try:
        if isinstance(sys.stdout, io.TextIOWrapper):
            # A console with a narrow encoding, such as cp1252, shows the rest as escapes.
            sys.stdout.reconfigure(errors="backslashreplace")
        load_command()(prog_name=name)
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    except Exception as error:  # noqa: BLE001 (Python's own exit status, 1, would mean "denied")
        from webhook.cli.output import tell_fault

        tell_fault(error)
        raise SystemExit(2) from None
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
