"""Debian root file systems, from this machine's own apt source. Each is made once and cached."""

import hashlib
import platform
import shutil
import subprocess

from tests.support import programs

CACHE = programs.cache_folder() / "node"
GUEST_PACKAGES = (
    *("linux-image-cloud-amd64", "openssh-server", "iproute2", "iptables", "conntrack"),
    *("containerd", "runc", "containernetworking-plugins", "openssl"),
)
# All else is on the second disk, so that a change to it needs no new first one.
GUEST_INIT = "#!/bin/sh\nmount -o ro /dev/vdb /opt && exec bash /opt/init.sh\n"
# Of the stand-in base. The guest unpacks slowly, so each file counts.
UNUSED = (
    *("usr/share/*", "usr/lib/*/gconv", "usr/lib/*/perl-base", "var/lib/*", "var/cache/*"),
    *("usr/local/share", "usr/local/include", "usr/local/conda-meta", "usr/local/lib/libpython*"),
    *("usr/local/lib/tcl*", "usr/local/lib/tk*", "usr/local/lib/python*/idlelib"),
)


def run(*command, **options):
    """The output of a build step, which yields the processor to other work."""
    result = subprocess.run(
        ["nice", *map(str, command)], capture_output=True, text=True, timeout=1800, **options
    )
    assert result.returncode == 0, f"{command}:\n{result.stdout[-3000:]}{result.stderr[-3000:]}"
    return result.stdout


def cached(name, make, *recipe):
    """A folder that `make` has filled. It is made again when the recipe changes."""
    folder = CACHE / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]}"
    if not folder.exists():
        unfinished = folder.with_name(f"{folder.name}-unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        make(unfinished)
        unfinished.rename(folder)
    return folder


def minimal_root():
    release = platform.freedesktop_os_release()["VERSION_CODENAME"]

    def make(root):
        wanted = ("Origin: Debian", f"Codename: {release}")
        sources = run("apt-get", "indextargets", "--format", "$(REPO_URI)", *wanted).split()
        assert sources, f"apt knows no source of Debian {release}: run apt-get update"
        # Its own mount namespace, so that an interrupted run leaves nothing mounted in the cache.
        run("unshare", "--mount", "debootstrap", "--variant=minbase", release, root, sources[0])
        run("chroot", root, "apt-get", "clean")

    return cached("debian", make, release)


def guest_system():
    """A folder with the guest's `vmlinuz`, `initrd.img` and `root.img`."""
    minimal = minimal_root()

    def make(folder):
        root = folder / "root"
        run("cp", "--archive", minimal, root)
        no_services = root / "usr/sbin/policy-rc.d"
        for path, script in {
            no_services: "#!/bin/sh\nexit 101\n",
            root / "init": GUEST_INIT,
        }.items():
            path.write_text(script)
            path.chmod(0o755)
        apt = ("chroot", root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "--yes")
        run(*apt, "update")
        run(*apt, "install", "--no-install-recommends", *GUEST_PACKAGES)
        run(*apt, "clean")
        for name in ("vmlinuz", "initrd.img"):
            shutil.copy(root / name, folder)
        make_disk(folder / "root.img", root)
        shutil.rmtree(root)

    return cached("guest", make, minimal.name, GUEST_PACKAGES, GUEST_INIT)


def make_disk(path, folder):
    run("mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-d", folder, path, "8G")


def python_root(version):
    """A stand-in for the file system of `python:VERSION-slim`: Debian, and Python in /usr/local."""
    minimal = minimal_root()

    def make(root):
        run("cp", "--archive", f"{minimal}/.", root)
        shutil.rmtree(root / "usr/local")
        run(
            *("micromamba", "create", "--yes", "--override-channels", "--channel", "conda-forge"),
            *("--prefix", root / "usr/local", "--relocate-prefix", "/usr/local", "--always-copy"),
            *("--no-pyc", f"python={version}"),
        )
        # The real image has no bytecode either, which a read-only container cannot make up for.
        for folder in list((root / "usr/local").rglob("__pycache__")):
            shutil.rmtree(folder)
        run("sh", "-c", f"rm -r {' '.join(UNUSED)}", cwd=root)

    return cached("python", make, minimal.name, version, UNUSED)
