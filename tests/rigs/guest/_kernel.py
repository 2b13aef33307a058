"""A kernel that install-deps unpacked, and what is built for it."""

import fcntl
import lzma
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[3]
KERNELS = Path("/var/cache/pyumad/kernels")
TEST_MODULES = ROOT / "tests/guest/modules"
INIT = Path(__file__).with_name("init")
BOOT_MODULES = ["virtio_pci", "9pnet_virtio", "9p", "overlay"]


class Kernel:
    def __init__(self, series=None):
        self.series = series or os.environ.get("PYUMAD_GUEST_KERNEL", "6.1")
        self.root = KERNELS / self.series

    def missing(self):
        """Why this kernel cannot be booted here, or None."""
        if not shutil.which("qemu-system-x86_64") or not (self.root / "release").exists():
            return f"the guest rig (QEMU and Linux {self.series}) is missing: run `make test-deps`"
        return None

    @property
    def release(self):
        return (self.root / "release").read_text().strip()

    @property
    def products(self):
        return ROOT / "build/kmod" / self.release

    @contextmanager
    def _locked(self):
        self.products.mkdir(parents=True, exist_ok=True)
        with open(self.products / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def modules(self):
        """The folder that holds each module's source, by the module's name."""
        names = [
            name for name in ("pyumad_hca", "pyumad_rmpp") if any(ROOT.glob(f"kmod/{name}*.c"))
        ]
        tests = {source.stem: TEST_MODULES for source in TEST_MODULES.glob("*.c")}
        return dict.fromkeys(names, ROOT / "kmod") | tests

    def build(self, name, folder):
        """Put NAME.ko in the folder, if it builds without a warning. Gives the finished `make`."""
        source = self.modules()[name]
        command = ["make", "-sC", ROOT / "kmod", f"KDIR={self.root}/build"]
        with self._locked():
            made = subprocess.run(
                [*command, f"MODULES={name}", f"SOURCE={source}"],
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                env=os.environ | {"MAKEFLAGS": ""},
            )
            if made.returncode == 0:
                shutil.copy(self.products / f"{name}.ko", folder)
        return made

    def initramfs(self, folder):
        """Put initramfs.cpio in the folder."""
        archive = self.products / "initramfs.cpio"
        with self._locked():
            newest = max(INIT.stat().st_mtime, Path(__file__).stat().st_mtime)
            if not archive.exists() or archive.stat().st_mtime < newest:
                archive.write_bytes(self._pack())
            shutil.copy(archive, folder)

    def _pack(self):
        modprobe = ["/sbin/modprobe", "-d", self.root, "-S", self.release, "-aD", *BOOT_MODULES]
        steps = [line.split() for line in subprocess.check_output(modprobe, text=True).splitlines()]
        modules = dict.fromkeys(Path(step[1]) for step in steps if step[0] == "insmod")
        with tempfile.TemporaryDirectory() as scratch:
            tree = Path(scratch)
            (tree / "bin").mkdir()
            (tree / "modules").mkdir()
            shutil.copy(shutil.which("busybox"), tree / "bin")
            shutil.copy(INIT, tree)
            for order, module in enumerate(modules):
                with (lzma.open if module.suffix == ".xz" else open)(module, "rb") as file:
                    (tree / f"modules/{order:02}.ko").write_bytes(file.read())
            pack = "find . | cpio --quiet -o -H newc -R 0:0"
            return subprocess.check_output(pack, shell=True, cwd=tree)
