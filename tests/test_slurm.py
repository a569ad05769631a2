"""A sweep on a real Slurm of one node, which runs from a temporary folder on 127.0.0.1."""

import getpass
import json
import os
import socket
import subprocess
from pathlib import Path

import pytest
from batch import call, contents, manifest, mock_cards, wait_for

# The node's three GPUs are only files, but Slurm allots them as it would cards.
CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/none
CredType=cred/none
# This is also how long a requeued job waits.
AuthInfo=cred_expire=5
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
GresTypes=gpu
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=3 RealMemory=2000 Gres=gpu:3
PartitionName=other Nodes=node Default=YES State=DOWN
PartitionName=ours Nodes=node
"""
FILES = ["null", "zero", "full"]
LOOPBACK = "0100007F"


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def free_ports():
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        return [server.getsockname()[1] for server in (one, two)]


def listeners(ports):
    sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    addresses = [fields[1].split(":") for fields in sockets if fields[3] == "0A"]
    return [address for address, port in addresses if int(port, 16) in ports]


@pytest.fixture
def cluster(tmp_path_factory, monkeypatch):
    folder, host, ports = tmp_path_factory.mktemp("slurm"), socket.gethostname(), free_ports()
    # The daemons listen wherever the host's name leads.
    own_name = []
    if socket.gethostbyname(host) != "127.0.0.1":
        rename = ["sh", "-c", 'hostname localhost && exec "$@"', "sh"]
        host, own_name = "localhost", ["unshare", "--uts", *rename]
    settings = {"host": host.split(".")[0], "user": getpass.getuser(), "ports": ports}
    (folder / "slurm.conf").write_text(CONFIG.format(folder=folder, **settings))
    (folder / "gres.conf").write_text("".join(f"Name=gpu File=/dev/{name}\n" for name in FILES))
    # Nothing here uses control groups, and version 2 would ask systemd for one all the same.
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
    monkeypatch.setenv("PATH", "/usr/sbin", prepend=os.pathsep)
    commands = [["slurmctld", "-D"], ["slurmd", "-D", "-N", "node"]]
    daemons = [subprocess.Popen([*own_name, *command], cwd=folder) for command in commands]
    try:
        wait_for(lambda: len(listeners(ports)) == 2 or any(own.poll() for own in daemons), 0.05)
        assert listeners(ports) == [LOOPBACK] * 2
        yield
        slurm("scancel", "--me")
        wait_for(lambda: not slurm("squeue", "--noheader"), 0.2)
    finally:
        for daemon in daemons:
            daemon.terminate()
        for daemon in daemons:
            daemon.wait()


def test_a_sweep_with_requeued_tasks_equals_the_local_one(cluster, tmp_path):
    sweep = ["sweep", "s.toml", "--vary=query.0.per_day=1,100000", "--seeds=3", "--json"]
    sweep += ["--set=end=6days"]
    call(tmp_path, *sweep, "--out=local", "--device=cpu")
    out = tmp_path / "it's 100% $(ours)"
    sweep += [f"--out={out}", "--slurm", "--tasks=2", "--device=gpu", "--checkpoint-every=0"]
    sweep += ["--", "--partition", "ours", "--mem=900", "--comment=a b"]
    # Another job holds the card that Vulkan would offer first.
    cards = mock_cards(tmp_path, 3)
    _, *free = [card["name"] for card in json.loads(call(tmp_path, "devices", "--json", env=cards))]
    slurm("sbatch", "-pours", "--mem=10", "--gres=gpu:1", "-o/dev/null", "--wrap=exec sleep 600")
    submitted = json.loads(call(tmp_path, *sweep, env=cards))
    array, merge = submitted["array"], submitted["merge"]

    # An administrator or a preemption requeues one task, and the other's time is nearly up.
    wait_for(lambda: len(list(out.glob("runs/*.checkpoint"))) == 2)
    slurm("scontrol", "requeue", f"{array}_2")
    slurm("scancel", "--batch", "--signal=USR1", f"{array}_1")
    wait_for(lambda: not slurm("squeue", "--noheader", "--name=clustersim"), 0.2)

    assert contents(out) == contents(tmp_path / "local")
    assert sorted(manifest(run)["resumes"] for run in out.glob("runs/*")) == [0, 1, 1]
    assert {manifest(run)["device"]["name"] for run in out.glob("runs/*")} <= set(free)
    for job in [f"{array}_1", f"{array}_2", merge]:
        shown = slurm("scontrol", "show", "job", job)
        assert "JobState=COMPLETED" in shown and "Comment=a b" in shown
        assert ("Restarts=1" in shown, "gpu:1" in shown) == (job != merge,) * 2
    assert "6 points, from 3 simulations" in (out / "slurm/merge.log").read_text()
    assert json.loads(call(tmp_path, *sweep))["array"] is None
