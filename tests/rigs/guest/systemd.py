"""Real systemd and systemd-udevd in the guest, which has no init system of its own.

systemd is PID 1 of a PID namespace. It sees only the units that a test installs and the few below,
so it boots in seconds.
"""

import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

from tests.rigs.guest import INSIDE
from tests.rigs.guest.system import sh, until

UNITS = Path("/run/systemd/rig")
CGROUP = Path("/sys/fs/cgroup/systemd-rig")


class Udev(ExitStack):
    """systemd-udevd, with the rules that are installed now."""

    def __init__(self):
        assert INSIDE, "udev is run in the guest only"
        super().__init__()
        self.callback(shutil.rmtree, "/run/udev")
        process = self.enter_context(subprocess.Popen(["/lib/systemd/systemd-udevd"]))
        self.callback(process.terminate)
        until(Path("/run/udev/control").exists, "udevd")
        sh("udevadm", "control", "--ping")

    def coldplug(self, subsystem):
        """What systemd-udev-trigger does at boot."""
        sh("udevadm", "trigger", "--settle", "--action=add", f"--subsystem-match={subsystem}")


class Systemd(ExitStack):
    def __init__(self, *unit_folders):
        assert INSIDE, "systemd is run in the guest only"
        super().__init__()
        UNITS.mkdir(parents=True)
        self.callback(shutil.rmtree, UNITS.parent)
        for target in "sysinit", "basic", "shutdown":
            (UNITS / f"{target}.target").write_text("[Unit]\nDefaultDependencies=no\n")
        CGROUP.mkdir(exist_ok=True)
        enter = f'echo $$ >{CGROUP}/cgroup.procs && exec "$@"'
        namespace = ["unshare", "--pid", "--mount-proc", "--kill-child"]
        folders = ":".join(map(str, [UNITS, *unit_folders]))
        init = ["/lib/systemd/systemd", "--unit=basic.target", "--log-target=kmsg"]
        command = ["env", "-i", "container=rig", f"SYSTEMD_UNIT_PATH={folders}", *init]
        self._process = subprocess.Popen(["sh", "-c", enter, "sh", *namespace, *command])
        self.callback(until, self._is_over, "systemd's processes to end")
        self.enter_context(self._process)
        self.callback(self._process.kill)
        until(Path("/run/systemd/private").exists, "systemd")
        self.ctl("is-system-running", "--wait")

    def _is_over(self):
        return "populated 0" in (CGROUP / "cgroup.events").read_text()

    def command(self, *arguments):
        outer = Path(f"/proc/{self._process.pid}/ns")
        enter = ["nsenter", f"--pid={outer}/pid_for_children", f"--mount={outer}/mnt"]
        return [*enter, "systemctl", *arguments]

    def ctl(self, *arguments):
        return sh(*self.command(*arguments))

    def show(self, unit):
        return dict(line.split("=", 1) for line in self.ctl("show", unit).splitlines())
