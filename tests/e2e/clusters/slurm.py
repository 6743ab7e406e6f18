"""A Slurm of two nodes, n1 and n2, with two CPUs each."""

from cluster import Cluster
from servers.common import tool, wait_until_ready

NODES = ("n1", "n2")
SETTINGS = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
MailProg=/bin/true
GresTypes=gpu
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=6821 CPUs=2 RealMemory=1000
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=6822 CPUs=2 RealMemory=1000
PartitionName=main Nodes=n1,n2 Default=YES State=UP
PartitionName=closed Nodes=n1,n2 State=DOWN
"""


class Slurm(Cluster):
    def start(self):
        folder = self.folder
        self.env = {"PATH": "/usr/sbin:/usr/bin:/bin", "SLURM_CONF": str(folder / "slurm.conf")}
        # Slurm finds its parts by the paths that were compiled in.
        layers = f"lowerdir={tool('slurm', 'usr')}:/usr"
        self.run("mount", "-t", "overlay", "overlay", "-o", layers, "/usr")
        (folder / "slurm.conf").write_text(SETTINGS.format(folder=folder))
        for name in ("state", *NODES):
            (folder / name).mkdir()
        self.run("mungekey", "--create", "--keyfile", folder / "munge.key")
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        socket = f"--socket={folder}/munge.socket"
        self.spawn("munged", "munged", "--foreground", "--force", socket, *files)
        wait_until_ready(lambda: self.run("munge", "--no-input", socket), self.daemons.values())
        self.spawn("slurmctld", "slurmctld", "-D")
        for node in NODES:
            self.spawn(node, "slurmd", "-D", "-N", node)
        wait_until_ready(self._check_idle, self.daemons.values())

    def _check_idle(self):
        states = self.run("sinfo", "--noheader", "--Node", "--partition=main", "--format=%t")
        if states.split() != ["idle", "idle"]:
            raise RuntimeError(states)

    def jobs(self):
        """The state of each job, by id, of all that Slurm remembers."""
        lines = self.run("squeue", "--noheader", "--states=all", "--format=%i %T").splitlines()
        return dict(line.split() for line in lines)

    def is_busy(self):
        return bool(self.run("squeue", "--noheader"))

    def describe(self, job):
        return self.run("scontrol", "show", "job", job)

    def cancel(self, job):
        self.run("scancel", job)
