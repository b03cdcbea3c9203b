"""Runs a shell script as root in a throwaway QEMU guest, on one of Debian's cloud kernels.

The guest has no disk and no network, and needs no privilege on the host.
"""
import fcntl
import functools
import re
import shutil
import subprocess
import tarfile
from pathlib import Path
from unittest import SkipTest

from guest_kinds import KIND, NAME
from harness import library_path, perch_path
from programs import REPOSITORY, build, new_folder, run_tool, tool

KERNEL_CACHE = REPOSITORY / "build/guest-kernels" / NAME
TIMEOUT_S = 900

# A second serial port carries /out back to the host. The pipe keeps progress off the console.
INIT = f"""#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/usr/bin:/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
cd /out
mkfifo /tmp/log
cat /tmp/log &
sh -ex /script >/tmp/log 2>&1 && touch /out/.succeeded
stty -F {KIND.out_port} raw
tar cz . >{KIND.out_port}
poweroff -f
"""


def kernel_package():
    if KIND.root:
        return KIND.kernel.strip("^$")
    names = run_tool("apt-cache", "search", "--names-only", KIND.kernel).splitlines()
    return max((line.split()[0] for line in names),
               key=lambda name: [int(number) for number in re.findall(r"\d+", name)])


@functools.cache
def kernel_folder():
    """The kernel's package, unpacked. The first call downloads it, and installs nothing."""
    KERNEL_CACHE.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{KERNEL_CACHE}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            if not (KERNEL_CACHE / ".packages").exists():
                run_tool(REPOSITORY / "scripts/unpack-packages", KIND.architecture, KERNEL_CACHE,
                         kernel_package())
        except (RuntimeError, ValueError) as error:
            raise SkipTest(f"cannot download Debian's cloud kernel: {error}") from error
    return KERNEL_CACHE


def guest_perch():
    """The executable and its library."""
    if KIND.build:
        return [KIND.build / "perch", KIND.build / "libperch.so"]
    return [perch_path(), library_path()]


def guest_tool(name):
    """One of Debian's programs."""
    return next(KIND.root.glob(f"**/bin/{name}")) if KIND.root else tool(name)


def guest_build(source, *flags, name=None):
    return build(source, *KIND.c_flags, *flags, name=name, compiler=KIND.compiler)


def libraries_of(program):
    """Where each of the libraries that a program needs is, by its path in the guest."""
    if not KIND.root:
        listing = subprocess.run([tool("ldd"), program], capture_output=True, text=True).stdout
        return {library: library for library in re.findall(r"(/\S+) \(0x", listing)}
    found, unread = {}, [program]
    while unread:
        for name in re.findall(r"NEEDED.*\[(.+)\]", run_tool("readelf", "-d", unread.pop())):
            if f"/lib/{name}" not in found:
                folders = (KIND.root / lib / "aarch64-linux-gnu" for lib in ("lib", "usr/lib"))
                unread.append(next(folder / name for folder in folders if (folder / name).exists()))
                found[f"/lib/{name}"] = unread[-1]
    return found


def install(root, source, path):
    """Copies a file into the guest, and the libraries that it needs."""
    for inside, outside in (libraries_of(source) | {path: source}).items():
        target = root / inside.lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(outside, target)


def make_initramfs(script, programs, modules):
    root = new_folder()
    for name in ("dev", "modules", "out", "proc", "sys", "tmp"):
        (root / name).mkdir()
    install(root, guest_tool("busybox"), "/bin/busybox")
    for program in programs:
        install(root, program, f"/usr/bin/{Path(program).name}")
    for module in modules:
        found = next(kernel_folder().rglob(f"{module}.ko*"))
        shutil.copy(found, root / "modules")
        if found.suffix == ".xz":
            run_tool("unxz", root / "modules" / found.name)
    (root / "script").write_text(script)
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    run_tool("sh", "-c", "find . | busybox cpio -o -H newc -R 0:0 >$0.cpio", root, cwd=root)
    return f"{root}.cpio"


def boot(initramfs, cpu, boot_flags):
    qemu, *devices = KIND.qemu
    (kernel,) = kernel_folder().glob("boot/vmlinuz-*")
    folder = new_folder()
    try:
        subprocess.run(
            [tool(qemu), *devices, "-accel", KIND.emulator, "-cpu", cpu, "-smp", "2", "-m", "1024",
             "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
             "-kernel", kernel, "-initrd", initramfs,
             "-append", f"{KIND.boot_flags} quiet panic=-1 {boot_flags}"],
            cwd=folder, stdin=subprocess.DEVNULL, timeout=TIMEOUT_S, check=True)
        with tarfile.open(folder / "out.tgz") as archive:
            archive.extractall(folder / "out")
        (folder / "out/.succeeded").unlink()
    except (subprocess.SubprocessError, tarfile.TarError, FileNotFoundError) as error:
        console = (folder / "console").read_text(errors="replace")
        raise AssertionError(f"the guest failed:\n{console}") from error
    return folder / "out"


def run_in_guest(script, programs=(), modules=(), cpu=KIND.cpu, boot_flags=""):
    """Returns a folder with the files that `script` left in its working directory.

    `programs` are in /usr/bin, and `modules` are /modules/NAME.ko. The script stops at the first
    command that fails, which raises an error with the guest's console.
    """
    return boot(make_initramfs(script, programs, modules), cpu, boot_flags)
