"""A Kubernetes of one node, which runs real pods from an image that holds vercd and bash."""

import hashlib
import io
import json
import re
import tarfile
from contextlib import suppress
from pathlib import Path

from cluster import ADDRESS, Cluster
from harness import VERCD
from servers.common import make_certificate, tool, wait_until_ready

IMAGE = "localhost/vercd:test"
PROGRAMS = ("bash", "sh", "cat", "ls", "ln", "sleep", "touch", "env")
CONTROLLERS = "job,garbagecollector,podgc"
TOKEN = "test-token"
# The kubelet insists on these values, so it is shown files that hold them.
KERNEL_SETTINGS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/keys/root_maxbytes": 25000000,
}
CONTAINERD = """
version = 2
root = "{folder}/containerd"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{image}"
restrict_oom_score_adj = true
disable_apparmor = true
disable_cgroup = true
disable_hugetlb_controller = true
[plugins."io.containerd.grpc.v1.cri".cni]
conf_dir = "{folder}/cni"
"""
# Pods stay in the tests' own memory cgroup, where that is a hierarchy of its own.
MEMORY = "/sys/fs/cgroup/memory"
WITHOUT_MEMORY = f'test ! -d {MEMORY} || umount {MEMORY}; exec "$@"'
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "cgroupDriver": "cgroupfs",
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "failSwapOn": False,
    "oomScoreAdj": 0,
    "makeIPTablesUtilChains": False,
    "resolvConf": "",
    "protectKernelDefaults": True,
    "imageGCHighThresholdPercent": 100,
    "evictionHard": {"memory.available": "1Mi"},
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
}


def add_bytes(archive, name, data):
    entry = tarfile.TarInfo(name)
    entry.size = len(data)
    archive.addfile(entry, io.BytesIO(data))


class Kubernetes(Cluster):
    """Pods share the namespace's network, and reach the tests' servers on its loopback."""

    def start(self):
        programs = (tool("kubernetes", part) for part in ("runtime/usr/bin", "runtime/usr/sbin"))
        (self.folder / "bin").mkdir()
        (self.folder / "bin/kubectl").symlink_to(tool("kubernetes", "bin/kubectl"))
        self.env = {
            "PATH": f"{self.folder}/bin:{':'.join(map(str, programs))}:/usr/sbin:/usr/bin:/bin",
            "KUBECONFIG": str(self.folder / "kubeconfig"),
            "HOME": str(self.folder),
        }
        self._cover_machine()
        self._start_api()
        self._start_runtime()
        self._start_controllers()
        self._start_kubelet()
        wait_until_ready(self._check_ready, self.daemons.values())

    def _cover_machine(self):
        for folder in ("/run", "/var/lib", "/var/log", "/opt"):
            self.run("mount", "-t", "tmpfs", "tmpfs", folder)
        self.run("mount", "--make-shared", "/var/lib")
        for name, value in KERNEL_SETTINGS.items():
            private = self.folder / name.replace("/", ".")
            private.write_text(f"{value}\n")
            self.run("mount", "--bind", private, f"/proc/sys/{name}")

        if Path(MEMORY).is_dir():
            self.run("mount", "-o", "remount,bind,ro", MEMORY)

    def stop(self):
        """Containers are removed first, since their cgroups would outlast the namespaces."""
        try:
            if "kubelet" in self.daemons:
                self.daemons.pop("kubelet").kill()
                for task in self.ctr("tasks", "list", "--quiet").split():
                    with suppress(RuntimeError):
                        self.ctr("tasks", "delete", "--force", task)
        finally:
            super().stop()

    def ctr(self, *arguments):
        return self.run("ctr", "--namespace=k8s.io", *arguments)

    def _spawn_part(self, name, *flags):
        self.spawn(name, tool("kubernetes", f"bin/{name}"), *flags)

    def _start_api(self):
        folder = self.folder
        make_certificate(folder / "tls.crt", folder / "tls.key")
        (folder / "tokens").write_text(f"{TOKEN},admin,admin,system:masters\n")
        server = {"server": "https://127.0.0.1:6443", "certificate-authority": f"{folder}/tls.crt"}
        config = {
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": TOKEN}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (folder / "kubeconfig").write_text(json.dumps(config))
        self._spawn_part("etcd", "--data-dir=/run/etcd")
        self._spawn_part(
            "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            f"--advertise-address={ADDRESS}",
            f"--tls-cert-file={folder}/tls.crt",
            f"--tls-private-key-file={folder}/tls.key",
            f"--token-auth-file={folder}/tokens",
            f"--service-account-key-file={folder}/tls.key",
            f"--service-account-signing-key-file={folder}/tls.key",
            "--service-account-issuer=https://127.0.0.1:6443",
            "--service-cluster-ip-range=198.51.100.0/24",
            "--kubelet-preferred-address-types=InternalIP",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
        )

    def _start_controllers(self):
        wait_until_ready(lambda: self.kubectl("get", "--raw=/readyz"), self.daemons.values())
        flags = [
            f"--kubeconfig={self.folder}/kubeconfig",
            "--leader-elect=false",
            "--secure-port=0",
        ]
        self._spawn_part("kube-scheduler", *flags)
        self._spawn_part(
            "kube-controller-manager",
            *flags,
            f"--controllers={CONTROLLERS}",
            "--flex-volume-plugin-dir=/run/volume-plugins",
        )

    def _start_runtime(self):
        folder = self.folder
        (folder / "containerd.toml").write_text(CONTAINERD.format(folder=folder, image=IMAGE))
        # A node is ready only with a network plugin, though no pod here uses it.
        network = {"cniVersion": "0.4.0", "name": "none", "plugins": [{"type": "loopback"}]}
        (folder / "cni").mkdir()
        (folder / "cni/none.conflist").write_text(json.dumps(network))
        apart = ("unshare", "--mount", "--propagation=slave", "sh", "-ec", WITHOUT_MEMORY, "sh")
        self.spawn("containerd", *apart, "containerd", "--config", folder / "containerd.toml")
        self._pack_image(folder / "image.tar")
        load = ("images", "import", folder / "image.tar")
        wait_until_ready(lambda: self.ctr(*load), self.daemons.values())

    def _start_kubelet(self):
        folder = self.folder
        (folder / "kubelet.json").write_text(json.dumps(KUBELET))
        self._spawn_part(
            "kubelet",
            f"--config={folder}/kubelet.json",
            f"--kubeconfig={folder}/kubeconfig",
            f"--node-ip={ADDRESS}",
            "--volume-plugin-dir=/run/volume-plugins",
        )

    def _pack_image(self, path):
        files = {f"/bin/{name}": f"/bin/{name}" for name in PROGRAMS} | {"/bin/vercd": VERCD}
        libraries = re.findall(r"(/\S+) \(0x", self.run("ldd", *files.values()))
        layer = io.BytesIO()
        with tarfile.open(fileobj=layer, mode="w", dereference=True) as archive:
            for name, source in (files | {name: name for name in libraries}).items():
                archive.add(source, name)
            add_bytes(archive, "only-in-the-image", b"image\n")
        digest = hashlib.sha256(layer.getvalue()).hexdigest()
        config = {
            "architecture": self.run("dpkg", "--print-architecture").strip(),
            "os": "linux",
            "config": {"Env": ["PATH=/bin"], "Cmd": ["/bin/sleep", "infinity"]},
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
        }
        manifest = [{"Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer.tar"]}]
        with tarfile.open(path, "w") as archive:
            add_bytes(archive, "layer.tar", layer.getvalue())
            add_bytes(archive, "config.json", json.dumps(config).encode())
            add_bytes(archive, "manifest.json", json.dumps(manifest).encode())

    def _check_ready(self):
        nodes = self.list("nodes")
        conditions = nodes[0]["status"]["conditions"] if nodes else []
        if not any(part["type"] == "Ready" and part["status"] == "True" for part in conditions):
            raise RuntimeError(f"the node is not ready: {nodes}")

    def kubectl(self, *arguments):
        return self.run("kubectl", *arguments)

    def list(self, kind):
        return json.loads(self.kubectl("get", kind, "--output=json"))["items"]

    def jobs(self):
        """The state of each job, by name."""
        return {job["metadata"]["name"]: job["status"] for job in self.list("jobs")}

    def is_busy(self):
        return any(pod["status"]["phase"] in ("Pending", "Running") for pod in self.list("pods"))

    def describe(self, job):
        return self.kubectl("get", "jobs,pods", "--output=json", f"--selector=vercd/job={job}")

    def cancel(self, job):
        self.kubectl("delete", "job", job)
