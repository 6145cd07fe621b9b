"""The guest's kernel, from Debian's package, and an initramfs that mounts this machine's files."""
import lzma
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

from builds import ROOT
from tally import StageError, Tally

FOLDER = ROOT / "build-vm"
PACKAGES = ("busybox-static", "cpio", "kmod")
# 9p for the root, the NICs' own drivers for the set-up script to find, and vfio.
MODULES = ("virtio_pci", "9pnet_virtio", "9p", "virtio_net", "vmxnet3", "e1000e",
           "vfio_iommu_type1", "vfio-pci")
WANTED = re.compile(r"/boot/vmlinuz|/kernel/(virt|net/9p|net/core|fs/(9p|netfs|fscache)|drivers/"
                    r"(vfio|virtio|net/(virtio_net|net_failover|vmxnet3|ethernet/intel/e1000e)))\b")
INIT = f"""#!/busybox sh
/busybox mkdir -p /bin /proc /host
/busybox mount -t proc proc /proc
/busybox --install -s /bin
export PATH=/usr/sbin:/usr/bin:/sbin:/bin PYTHONDONTWRITEBYTECODE=1 HOME=/run
modprobe -a {' '.join(MODULES)}
mount -t 9p -o ro,trans=virtio,msize=512000,cache=loose host /host
mount -t proc proc /host/proc
mount -t sysfs sys /host/sys
mount -t devtmpfs dev /host/dev
mount -t tmpfs run /host/run
exec </host/dev/ttyS1 >/host/dev/ttyS1 2>&1
stty raw -echo
echo "@@ 0"
chroot /host /bin/sh +i
"""


def output_of(*command: str | Path, given: bytes = b"", folder: Path = FOLDER) -> bytes:
    done = subprocess.run(command, input=given, capture_output=True, cwd=folder)
    if done.returncode:
        raise StageError(f"{command[0]} failed: {done.stderr.decode(errors='replace')}")
    return done.stdout


def fetch_kernel() -> Path:
    """The package is only unpacked: installing it would change how this machine boots."""
    if not any(FOLDER.glob("*.deb")):
        depends = output_of("apt-cache", "depends", "linux-image-amd64").decode()
        if not (package := re.search(r"Depends: (linux-image-\S+)", depends)):
            raise StageError("apt has no linux-image-amd64; run this on Debian for x86-64, or put "
                             f"that distribution's kernel package in {FOLDER}")
        output_of("apt-get", "-qq", "download", package[1])
    return next(FOLDER.glob("*.deb"))


def unpack_kernel(root: Path) -> None:
    with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", fetch_kernel()],
                          stdout=subprocess.PIPE) as unpacker, \
            tarfile.open(fileobj=unpacker.stdout, mode="r|") as archive:
        for member in archive:
            if member.isfile() and WANTED.search(member.name) and (
                    file := archive.extractfile(member)):
                name = member.name.removeprefix("./").removeprefix("usr/")
                path = root / name.removesuffix(".xz")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes((lzma.open(file) if name.endswith(".xz") else file).read())
    kernel = next(root.glob("boot/vmlinuz-*"))
    output_of("depmod", "--basedir", root, kernel.name.removeprefix("vmlinuz-"))
    kernel.rename(FOLDER / "kernel")


def build(_: str) -> Tally:
    root = FOLDER / "root"
    root.mkdir(parents=True, exist_ok=True)
    if not (FOLDER / "kernel").exists():
        unpack_kernel(root)
    shutil.copy("/bin/busybox", root / "busybox")
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
    (FOLDER / "initramfs").write_bytes(
        output_of("cpio", "--quiet", "-o", "-H", "newc", given=names.encode(), folder=root))
    return Tally()
