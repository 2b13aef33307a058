"""What can be shown about the umad device without one. The guest's tests show the rest."""

import errno
import os
import subprocess
from pathlib import Path

import pytest

from pyumad import errors
from pyumad.transport._device import Device
from pyumad.transport._ioctls import ioctls
from pyumad.transport._registration import Registration

PRINT_IOCTLS = """
#include <rdma/ib_user_mad.h>
int printf(const char *, ...);
int main(void) {
    printf("%lu %lu %lu %lu", 0UL + IB_USER_MAD_REGISTER_AGENT, 0UL + IB_USER_MAD_UNREGISTER_AGENT,
           0UL + IB_USER_MAD_ENABLE_PKEY, 0UL + IB_USER_MAD_REGISTER_AGENT2);
}
"""


def from_the_header(folder, *flags):
    program = folder / "ioctls"
    subprocess.run(
        ["cc", *flags, "-xc", "-", "-o", program], input=PRINT_IOCTLS.encode(), check=True
    )
    return tuple(map(int, subprocess.check_output([program]).split()))


def test_the_ioctl_numbers_are_the_c_headers(tmp_path):
    assert ioctls() == from_the_header(tmp_path)


def test_the_ioctl_numbers_for_power_are_its_c_headers(tmp_path):
    headers = Path("/usr/powerpc64le-linux-gnu/include")
    if not (headers / "asm/ioctl.h").exists():
        pytest.skip("the POWER headers rig needs linux-libc-dev-ppc64el-cross: run make test-deps")
    assert ioctls("ppc64le") == from_the_header(tmp_path, f"-I{headers}") != ioctls("x86_64")


def test_a_missing_device_is_named(tmp_path):
    with pytest.raises(errors.NoPortError, match=r"umad7: there is no such device.*ib_umad"):
        Device(str(tmp_path / "umad7"), None)


def test_a_device_without_permission_is_named_with_the_remedy(tmp_path):
    device = tmp_path / "umad0"
    device.touch(0)
    user = os.geteuid()
    os.seteuid(user or 65534)  # root may open anything
    try:
        with pytest.raises(errors.AccessError, match=r"no permission to open \S+umad0.*udev rule"):
            Device(str(device), None)
    finally:
        os.seteuid(user)


def test_another_kind_of_file_is_refused_and_left_closed(tmp_path):
    (tmp_path / "umad0").touch()
    before = os.listdir("/proc/self/fd")
    with pytest.raises(errors.PortError, match="not a umad device"):
        Device(str(tmp_path / "umad0"), None)
    assert os.listdir("/proc/self/fd") == before


def test_a_registration_that_selinux_refuses_names_it():
    assert "SELinux" in str(Registration(0x81, 1).refusal(errno.EACCES, "mlx5_0 port 1"))
