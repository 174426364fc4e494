"""A cluster's state from objects, by way of the file that a user would give."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from webhook.inputs.snapshots.reading import read_snapshots


def state_of(*objects):
    with TemporaryDirectory() as folder:
        path = Path(folder) / "cluster.json"
        path.write_text("\n".join(map(json.dumps, objects)))
        return read_snapshots([str(path)] if objects else [])
