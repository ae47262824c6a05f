#!/usr/bin/env python3
"""Runs examples/campaign.sbatch on a one-node Slurm, and checks that its shards give the ledger of a single run.

The daemons are our own children, with their own key, state and ports in a temporary folder, and listen on loopback.
"""

import contextlib
import getpass
import ipaddress
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import CORES, EMU, ROOT

SHARDS = 3


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def configuration(folder: Path, host: str) -> str:
    user = getpass.getuser()
    return f"""ClusterName=consan
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={free_port()}
SlurmdPort={free_port()}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs={CORES}
PartitionName=all Nodes=ALL Default=YES State=UP
"""


@contextlib.contextmanager
def daemon(*command: object, log: Path) -> Iterator[None]:
    with log.open("a") as output:
        process = subprocess.Popen([str(word) for word in command], stdout=output, stderr=output)
    try:
        yield
    finally:
        process.terminate()
        process.wait()


def output_of(*command: object, check: bool = True) -> str:
    return subprocess.run([str(word) for word in command], stdout=subprocess.PIPE, text=True, check=check).stdout


def wait_until(condition: Callable[[], bool], log: Path) -> None:
    for _ in range(120):
        if condition():
            return
        time.sleep(0.5)
    sys.exit(f"Slurm did not start:\n{log.read_text()}")


def main() -> int:
    host = socket.gethostname().split(".")[0]
    if not ipaddress.ip_address(socket.gethostbyname(host)).is_loopback:
        sys.exit(f"Slurm listens on the address of '{host}', which is not on loopback; map it to 127.0.0.1")
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        log, key, spec = folder / "daemons.log", folder / "munge.key", folder / "spec.json"
        output_of(ROOT / "corpus/build.py", folder / "corpus", "--workload", "reduction", "--target", "gfx942")
        spec.write_text('{"workloads": ["corpus/*.json"], "engines": "all", "trials": 2}')
        key.write_bytes(os.urandom(128))
        key.chmod(0o600)
        for name in ("state", "spool"):
            (folder / name).mkdir()
        (folder / "slurm.conf").write_text(configuration(folder, host))
        os.environ.update(SLURM_CONF=str(folder / "slurm.conf"), CONSAN_EMU=str(EMU))

        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed", "log")]
        munged = ("/usr/sbin/munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        stack.enter_context(daemon(*munged, log=log))
        wait_until((folder / "munge.socket").exists, log)
        stack.enter_context(daemon("/usr/sbin/slurmctld", "-D", log=log))
        stack.enter_context(daemon("/usr/sbin/slurmd", "-D", log=log))
        wait_until(lambda: output_of("sinfo", "--noheader", "--format=%t", check=False).strip() == "idle", log)

        array = (f"--array=0-{SHARDS - 1}", f"--output={folder}/task-%a.log", ROOT / "examples/campaign.sbatch")
        print(output_of("sbatch", "--wait", *array, spec, folder / "array"), end="")
        shards = sorted(folder.glob("array/shard-*"))
        output_of(EMU, "campaign", spec, "-o", folder / "single")
        merged, single = (
            output_of(EMU, "ledger", *folders, "--json", "-") for folders in (shards, [folder / "single"])
        )
        print(f"{output_of('sinfo', '--version').strip()}: {len(shards)} shards; same ledger: {merged == single}")
        return int(merged != single or len(shards) != SHARDS)


if __name__ == "__main__":
    sys.exit(main())
