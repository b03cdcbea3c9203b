"""The debug files of the guest's kernel. Running this file downloads them, and installs nothing."""
import tempfile
from pathlib import Path
from unittest import SkipTest

from guest import kernel_folder
from programs import REPOSITORY, run_tool

FOLDER = REPOSITORY / "build/guest-kernel-debug"
MODULE = "overlay"


def kernel_debug_root():
    """A sysroot with vmlinux and MODULE. Skips the test without one."""
    if not FOLDER.exists():
        raise SkipTest("the guest kernel's debug files are large: 'make kernel-debug' fetches them")
    return FOLDER


def download():
    (kernel,) = kernel_folder().glob("boot/vmlinuz-*")
    with tempfile.TemporaryDirectory(dir=FOLDER.parent) as folder:
        run_tool("apt-get", "download", f"linux-image-{kernel.name.removeprefix('vmlinuz-')}-dbg",
                 cwd=folder)
        Path(folder, "unpacked").mkdir()
        run_tool("sh", "-c", 'dpkg-deb --fsys-tarfile *.deb | tar x -C unpacked --wildcards "$@"',
                 "sh", "*/boot/vmlinux-*", f"*/{MODULE}.ko", cwd=folder)
        Path(folder, "unpacked").rename(FOLDER)


if __name__ == "__main__" and not FOLDER.exists():
    download()
