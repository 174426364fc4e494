"""A cluster of one real node, inside an emulated machine that has no network device.

ssh runs over a virtual serial port, and brings the API server's port to loopback. So helm,
kubectl and the command line run outside, at full speed.
"""

import shutil
import ssl
import subprocess
from pathlib import Path

import urllib3

from tests.node import debian
from tests.support import programs
from tests.support.control_plane import ControlPlane
from tests.support.processes import Process, free_ports

NODE = "node-1"
ADDRESS = "10.0.0.1"
PATIENCE = 900  # seconds for any one thing to happen; emulation is some twenty times slower
KERNEL_FLAGS = (
    "root=/dev/vda rw init=/init console=ttyS0 quiet panic=-1"
    # For speed. With random addresses, qemu would translate a program anew at each start.
    " norandmaps mitigations=off highres=off init_on_alloc=0 audit=0"
)
FROM_KUBERNETES = (
    *("kube-apiserver", "kube-controller-manager", "kube-scheduler"),
    *("kubelet", "kube-proxy", "kubectl"),
)


class Cluster(ControlPlane):
    """`folder` receives the guest's second disk and its console's output."""

    def __init__(self, folder, images):
        super().__init__()
        self.folder, self._images = folder, images
        self._payload = folder / "payload"
        self.port, self._serial_port = free_ports(2)
        self.url = f"https://127.0.0.1:{self.port}"
        self.ca_file = self._payload / "kubernetes/pki/ca.crt"
        self.kubeconfig = self.kubeconfig_for(self.tokens["admin"])
        self.api = self.client_for(self.tokens["admin"])

    def start(self):
        try:
            self._make_second_disk()
            self._boot()
            self._connect()
            self.wait_until(self._is_ready, "the node to be ready")
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self):
        for process in reversed(self.processes.values()):
            process.kill()
        self.api.close()
        (self.folder / "second.img").unlink(missing_ok=True)

    def wait_until(self, condition, what="the condition", timeout=PATIENCE):
        return super().wait_until(condition, what, timeout=timeout, interval=2)

    def shell(self, script):
        """Its output, when run by root in the guest."""
        command = [*self._ssh(), "-o", "ProxyCommand=false", NODE, script]
        return subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True, timeout=300)

    def _make_second_disk(self):
        payload = self._payload
        shutil.copytree(Path(__file__).with_name("guest"), payload)
        shutil.move(self._images, payload / "images.tar")
        kubernetes = programs.find("kube-apiserver").parent
        (payload / "bin").mkdir()
        for program in (programs.find("etcd"), *(kubernetes / name for name in FROM_KUBERNETES)):
            shutil.copy(program, payload / "bin")

        kubeadm = kubernetes / "kubeadm"
        version = debian.run(kubeadm, "version", "--output=short").strip()
        common = (
            f"--kubernetes-version={version}",  # or it would ask the internet
            f"--apiserver-advertise-address={ADDRESS}",
            f"--cert-dir={self.ca_file.parent}",
        )
        for phase in (
            ("certs", "all", "--apiserver-cert-extra-sans=127.0.0.1"),
            ("kubeconfig", "all", f"--kubeconfig-dir={payload}/kubernetes", f"--node-name={NODE}"),
        ):
            debian.run(kubeadm, "init", "phase", *phase, *common)
        (payload / "tokens.csv").write_text(f"{self.tokens['admin']},admin,admin,system:masters\n")
        for key in ("key", "host-key"):
            debian.run("ssh-keygen", "-t", "ed25519", "-N", "", "-f", payload / key)
        known = f"{NODE} {(payload / 'host-key.pub').read_text()}"
        (self.folder / "known-hosts").write_text(known)

        debian.make_disk(self.folder / "second.img", payload)
        shutil.rmtree(payload / "bin")
        (payload / "images.tar").unlink()

    def _boot(self):
        system = debian.guest_system()
        self._spawn(
            "qemu-system-x86_64",
            *("-nodefaults", "-nic", "none", "-display", "none", "-no-reboot", "-serial", "stdio"),
            # One processor: on a busy machine, two spend their time waiting for each other.
            *("-accel", "tcg,thread=single", "-cpu", "Westmere", "-smp", "1", "-m", "4G"),
            *("-kernel", system / "vmlinuz", "-initrd", system / "initrd.img"),
            *("-append", KERNEL_FLAGS),
            *("-device", "virtio-serial", "-device", "virtserialport,chardev=ssh,nr=1"),
            "-chardev",
            f"socket,id=ssh,host=127.0.0.1,port={self._serial_port},server=on,wait=off,nodelay=on",
            *("-drive", f"file={system}/root.img,format=raw,if=virtio,snapshot=on"),
            *("-drive", f"file={self.folder}/second.img,format=raw,if=virtio,readonly=on"),
            *("-device", "virtio-rng"),
        )

    def _connect(self):
        console = self.processes["qemu-system-x86_64"].log
        self.wait_until(lambda: b"sshd -i" in console.read_bytes(), "the guest to boot")
        forward = f"127.0.0.1:{self.port}:127.0.0.1:6443"
        self._spawn(*self._ssh(), "-M", "-N", "-L", forward, NODE)

    def _ssh(self):
        return [
            *("ssh", "-F", "none", "-l", "root", "-i", self._payload / "key"),
            *("-S", self.folder / "ssh", "-p", str(self._serial_port)),
            *("-o", "HostName=127.0.0.1", "-o", f"HostKeyAlias={NODE}", "-o", "BatchMode=yes"),
            *("-o", "IdentitiesOnly=yes", "-o", f"UserKnownHostsFile={self.folder}/known-hosts"),
        ]

    def _spawn(self, name, *arguments):
        self.processes[name] = Process([name, *arguments], self.folder / f"{name}.log")
        self.processes[name].start()

    def _is_ready(self):
        """A new node has the taint `not-ready` until its kubelet is."""
        try:
            node = self.api.request("GET", f"/api/v1/nodes/{NODE}")
            account = self.api.request("GET", "/api/v1/namespaces/default/serviceaccounts/default")
        except (urllib3.exceptions.HTTPError, ssl.SSLError):
            return False
        return node.status == account.status == 200 and not node.json()["spec"].get("taints")
