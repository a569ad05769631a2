"""Tests a sweep on a real Slurm of one node, which runs from a temporary folder on 127.0.0.1."""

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
GPU_FILES = ["null", "zero", "full"]
# This is how /proc/net/tcp writes 127.0.0.1, and the state of a socket that listens.
LOOPBACK = "0100007F"
LISTENING = "0A"


def slurm(*command):
    """Runs one of Slurm's commands, which must succeed, and returns what it printed."""
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def free_ports():
    """Returns two ports of 127.0.0.1 that nothing listens on."""
    with (
        socket.create_server(("127.0.0.1", 0)) as first,
        socket.create_server(("127.0.0.1", 0)) as second,
    ):
        return [server.getsockname()[1] for server in (first, second)]


def listening_addresses(ports):
    """Returns the address of each socket that listens on one of these ports."""
    addresses = []
    for line in Path("/proc/net/tcp").read_text().splitlines()[1:]:
        _, local, _, state, *_ = line.split()
        address, port = local.split(":")
        if state == LISTENING and int(port, 16) in ports:
            addresses.append(address)
    return addresses


def write_config(folder, host, ports):
    """Writes Slurm's configuration files to `folder`."""
    short_host = host.split(".")[0]
    config = CONFIG.format(folder=folder, host=short_host, user=getpass.getuser(), ports=ports)
    (folder / "slurm.conf").write_text(config)

    gpus = "".join(f"Name=gpu File=/dev/{name}\n" for name in GPU_FILES)
    (folder / "gres.conf").write_text(gpus)

    # Nothing here uses control groups, and version 2 would ask systemd for one all the same.
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")


@pytest.fixture
def cluster(tmp_path_factory, monkeypatch):
    """Runs Slurm's two daemons for the length of a test, and points its commands at them."""
    folder = tmp_path_factory.mktemp("slurm")
    host = socket.gethostname()
    ports = free_ports()

    # The daemons listen wherever the host's name leads. If that is not 127.0.0.1, they are started
    # in a namespace where the host is named localhost.
    launcher = []
    if socket.gethostbyname(host) != "127.0.0.1":
        host = "localhost"
        launcher = ["unshare", "--uts", "sh", "-c", 'hostname localhost && exec "$@"', "sh"]

    write_config(folder, host, ports)
    monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
    monkeypatch.setenv("PATH", "/usr/sbin", prepend=os.pathsep)

    commands = [["slurmctld", "-D"], ["slurmd", "-D", "-N", "node"]]
    daemons = [subprocess.Popen([*launcher, *command], cwd=folder) for command in commands]

    def both_listen_or_one_failed():
        return len(listening_addresses(ports)) == 2 or any(daemon.poll() for daemon in daemons)

    try:
        wait_for(both_listen_or_one_failed, pause=0.05)
        assert listening_addresses(ports) == [LOOPBACK] * 2
        yield
        slurm("scancel", "--me")
        wait_for(lambda: not slurm("squeue", "--noheader"), pause=0.2)
    finally:
        for daemon in daemons:
            daemon.terminate()
        for daemon in daemons:
            daemon.wait()


def assert_completed(job, is_task):
    """Asserts that a job ended well. A task, unlike the merge, had a GPU and was restarted once."""
    shown = slurm("scontrol", "show", "job", job)
    assert "JobState=COMPLETED" in shown
    assert "Comment=a b" in shown
    assert ("Restarts=1" in shown) == is_task
    assert ("gpu:1" in shown) == is_task


def test_a_sweep_with_requeued_tasks_equals_the_local_one(cluster, tmp_path):
    sweep = ["sweep", "s.toml", "--vary=query.0.per_day=1,100000", "--seeds=3", "--json"]
    sweep += ["--set=end=6days"]
    call(tmp_path, *sweep, "--out=local", "--device=cpu")

    # Another job holds the card that Vulkan would offer first.
    cards = mock_cards(tmp_path, 3)
    adapters = json.loads(call(tmp_path, "devices", "--json", env=cards))
    _, *free_cards = [adapter["name"] for adapter in adapters]
    slurm("sbatch", "-pours", "--mem=10", "--gres=gpu:1", "-o/dev/null", "--wrap=exec sleep 600")

    # The folder's name means something both to a shell and to Slurm, unless it is escaped.
    out = tmp_path / "it's 100% $(ours)"
    sweep += [f"--out={out}", "--slurm", "--tasks=2", "--device=gpu", "--checkpoint-every=0"]
    sweep += ["--", "--partition", "ours", "--mem=900", "--comment=a b"]
    submitted = json.loads(call(tmp_path, *sweep, env=cards))
    first_task = f"{submitted['array']}_1"
    second_task = f"{submitted['array']}_2"

    # An administrator or a preemption requeues one task, and the other's time is nearly up.
    wait_for(lambda: len(list(out.glob("runs/*.checkpoint"))) == 2)
    slurm("scontrol", "requeue", second_task)
    slurm("scancel", "--batch", "--signal=USR1", first_task)
    wait_for(lambda: not slurm("squeue", "--noheader", "--name=clustersim"), pause=0.2)

    assert contents(out) == contents(tmp_path / "local")
    manifests = [manifest(run) for run in out.glob("runs/*")]
    assert sorted(run["resumes"] for run in manifests) == [0, 1, 1]
    assert {run["device"]["name"] for run in manifests} <= set(free_cards)

    assert_completed(first_task, is_task=True)
    assert_completed(second_task, is_task=True)
    assert_completed(submitted["merge"], is_task=False)
    assert "6 points, from 3 simulations" in (out / "slurm/merge.log").read_text()

    # A finished sweep submits no more tasks.
    assert json.loads(call(tmp_path, *sweep))["array"] is None
