"""A real Slurm of two nodes on loopback, started for these tests and stopped after them.

PYTEST_DONT_REWRITE, as the doctest search imports it first.
"""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from study_harness import wait_until

CONFIG = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={directory}/munge.socket
StateSaveLocation={directory}/state
SlurmdSpoolDir={directory}/spool-%n
SlurmctldPidFile={directory}/slurmctld.pid
SlurmdPidFile={directory}/slurmd-%n.pid
SlurmctldLogFile={directory}/slurmctld.log
SlurmdLogFile={directory}/slurmd-%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
KillWait=2
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=DEFAULT CPUs=1 RealMemory=8000
NodeName=node1 NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[1]}
NodeName=node2 NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[2]}
PartitionName=all Nodes=ALL Default=YES State=UP
"""


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Cluster:
    def __init__(self, directory):
        path = os.pathsep.join([str(directory), os.environ["PATH"], "/usr/sbin"])
        self.environment = os.environ | {"SLURM_CONF": str(directory / "slurm.conf"), "PATH": path}

    def run_command(self, *command):
        process = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        return process.stdout.strip()

    def start_daemon(self, stack, *command):
        daemon = subprocess.Popen(command, env=self.environment, stderr=subprocess.DEVNULL)
        stack.callback(daemon.wait, 60)
        stack.callback(daemon.terminate)

    def cancel_jobs(self):
        for job in self.run_command("squeue", "-h", "-o", "%i").split():
            self.run_command("scancel", job)
        wait_until(lambda: not self.run_command("squeue", "-h"), "the queue is empty")


@pytest.fixture(scope="session")
def cluster():
    if not os.environ.get("IRTSIM_TEST_SLURM"):
        pytest.skip("run by `make test-slurm`")
    host = socket.gethostname().partition(".")[0]
    # The daemons bind to the address of the host's name.
    assert socket.gethostbyname(host) == "127.0.0.1", f"/etc/hosts must map {host} to 127.0.0.1"
    with ExitStack() as stack:
        # munged refuses a socket in a directory without o+x permission, such as pytest's.
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm")))
        directory.chmod(0o755)
        ports = [find_free_port() for _ in range(3)]
        settings = CONFIG.format(
            host=host, ports=ports, user=getpass.getuser(), directory=directory
        )
        (directory / "slurm.conf").write_text(settings)
        # Snakemake's job-step plugin strips SLURM_CONF before it calls srun.
        wrapper = f'#!/bin/sh\nSLURM_CONF={directory}/slurm.conf exec {shutil.which("srun")} "$@"\n'
        (directory / "srun").write_text(wrapper)
        (directory / "srun").chmod(0o755)

        cluster = Cluster(directory)
        cluster.run_command("mungekey", "--create", f"--keyfile={directory}/munge.key")
        files = [f"--{kind}-file={directory}/munge.{kind}" for kind in ("key", "pid", "seed")]
        cluster.start_daemon(
            stack, "munged", "--foreground", f"--socket={directory}/munge.socket", *files
        )
        wait_until((directory / "munge.socket").exists, "munged is up")
        cluster.start_daemon(stack, "slurmctld", "-D")
        for node in ("node1", "node2"):
            cluster.start_daemon(stack, "slurmd", "-D", "-N", node)
        wait_until(
            lambda: cluster.run_command("sinfo", "-h", "-o", "%t") == "idle", "the nodes are idle"
        )
        stack.callback(cluster.cancel_jobs)
        yield cluster
