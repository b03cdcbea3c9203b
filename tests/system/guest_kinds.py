"""The machines that a guest can be. PERCH_GUEST chooses one; `make test-vm` goes through all."""
import os
from dataclasses import dataclass
from pathlib import Path

from programs import REPOSITORY


@dataclass(frozen=True)
class Kind:
    architecture: str = "amd64"
    # Of the packages that match, the one with the highest version.
    kernel: str = r"^linux-image-cloud-amd64$"
    qemu: tuple = ("qemu-system-x86_64", "-serial", "file:console", "-serial", "file:out.tgz")
    # The kernel patches its own code by way of breakpoints. With a thread for each CPU, QEMU 7.2
    # can keep running one that has gone, and the guest panics or hangs.
    emulator: str = "tcg,thread=single"
    cpu: str = "qemu64"
    # A busy host can stall the emulated timer for longer than the kernel's test of it waits.
    boot_flags: str = "console=ttyS0 no_timer_check"
    out_port: str = "/dev/ttyS1"
    # For another architecture than the host's: its files, its compiler and its build of Perch.
    root: Path | None = None
    compiler: str | None = None
    c_flags: tuple = ()
    build: Path | None = None


KINDS = {
    "amd64": Kind(),
    "amd64-newest": Kind(kernel=r"^linux-image-[0-9]+\.[0-9]+-cloud-amd64$"),
    "arm64": Kind(
        architecture="arm64",
        kernel=r"^linux-image-cloud-arm64$",
        qemu=("qemu-system-aarch64", "-machine", "virt,gic-version=3", "-serial", "file:console",
              "-chardev", "file,id=out,path=out.tgz", "-device", "pci-serial,chardev=out"),
        emulator="tcg",
        # Pointer authentication, with a cheaper cipher than the architecture's.
        cpu="max,pauth-impdef=on",
        boot_flags="console=ttyAMA0",
        out_port="/dev/ttyS0",
        root=REPOSITORY / "build/arm64-root",
        compiler="aarch64-linux-gnu-gcc",
        c_flags=("-mbranch-protection=standard",),
        build=REPOSITORY / "build/arm64"),
}
NAME = os.environ.get("PERCH_GUEST", "amd64")
KIND = KINDS[NAME]
