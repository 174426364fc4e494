"""Builds the Dockerfile with buildah, on a stand-in for its base. Nothing is pulled."""

import ast
import json
import re
import sys

from tests.node import debian
from tests.support import ROOT

RELEASED_COMMIT = "35f340a"  # 0.2.0
CURRENT = "localhost/daemonguard:current"
RELEASED = "localhost/daemonguard:released"
PAUSE = "localhost/pause:stand-in"
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"


def buildah(*arguments):
    """With a store of its own, apart from the developer's images."""
    store = ("--root", debian.CACHE / "images", "--runroot", debian.CACHE / "images-state")
    return debian.run("unshare", "--mount", "buildah", *store, *arguments).strip()


def export_released_source(folder):
    archive = folder / "source.tar"
    debian.run("git", "archive", "--output", archive, RELEASED_COMMIT, cwd=ROOT)
    debian.run("tar", "--extract", "--file", archive, cwd=folder)


def build_all(released_source, folder):
    """An archive of the three images, which share the base's layer."""
    dockerfile = (ROOT / "Dockerfile").read_text()
    [version] = re.findall(r"^ARG BASE_IMAGE=python:([\d.]+)", dockerfile, re.MULTILINE)
    base = _base(version)
    build = ("build", "--pull-never", "--isolation=chroot", *_pip_settings(folder))
    on_base = f"--build-arg=BASE_IMAGE={base}"
    buildah(*build, "--tag", CURRENT, on_base, ROOT)
    # The released source never changes.
    kept = f"{base}-{RELEASED_COMMIT}"
    if not _exists(kept):
        buildah(*build, "--tag", kept, on_base, released_source)
    buildah("tag", kept, RELEASED)
    pause = folder / "pause"
    pause.mkdir()
    (pause / "Dockerfile").write_text(f'FROM {base}\nUSER 65535\nCMD ["sleep", "infinity"]\n')
    buildah(*build, "--tag", PAUSE, pause)

    buildah("rmi", "--prune")
    return _archive((CURRENT, RELEASED, PAUSE), folder)


def _archive(names, folder):
    """As from `docker save`. buildah's own would compress the layers, or repeat the base's."""
    files, entries = folder / "files", []
    files.mkdir()
    for name in names:
        buildah("push", "--disable-compression", name, f"dir:{folder}/image")
        manifest = json.loads((folder / "image/manifest.json").read_text())
        parts = (manifest["config"], *manifest["layers"])
        blobs = [part["digest"].split(":")[1] for part in parts]
        for blob in blobs:
            (folder / "image" / blob).replace(files / blob)
        entries.append({"RepoTags": [name], "Config": blobs[0], "Layers": blobs[1:]})
    (files / "manifest.json").write_text(json.dumps(entries))
    archive = folder / "images.tar"
    debian.run(
        "tar",
        "--create",
        "--remove-files",
        "--file",
        archive,
        *(file.name for file in files.iterdir()),
        cwd=files,
    )
    return archive


def _exists(name):
    return name in buildah("images", "--format={{.Name}}:{{.Tag}}").split()


def _base(version):
    root = debian.python_root(version)
    name = f"localhost/stand-in:{root.name}"
    if not _exists(name):
        container = buildah("from", "scratch")
        buildah("add", container, root, "/")
        buildah("config", "--env=PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", container)
        buildah("commit", "--rm", container, name)
    return name


def _pip_settings(folder):
    """Lends the build this machine's index and trusted authorities. A mount enters no layer."""
    listed = debian.run(sys.executable, "-m", "pip", "config", "list")
    lines = re.findall(r"^[^.]*\.+(index-url|trusted-host|proxy|cert)=(.*)", listed, re.MULTILINE)
    settings = {key: ast.literal_eval(value) for key, value in lines}
    authorities = settings.get("cert", CERTIFICATES)
    settings["cert"] = "/etc/pip.crt"
    file = folder / "pip.conf"
    lines = [f"{key} = {value}\n" for key, value in settings.items()]
    file.write_text("[global]\n" + "".join(lines))
    return f"--volume={file}:/etc/pip.conf:ro", f"--volume={authorities}:/etc/pip.crt:ro"
