"""Run a command, and end what it leaves running. This runs as a script.

Given a folder, it is the first process of new namespaces, and leaves only that folder writable.
"""

import contextlib
import ctypes
import errno
import os
import signal
import subprocess
import sys
import time

_DEVICES = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom")
# These are from <linux/mount.h>, <linux/fcntl.h> and <seccomp.h>.
_MS_BIND, _MOUNT_ATTR_RDONLY, _MOUNT_ATTR_NODEV = 0x1000, 1, 4
_AT_FDCWD, _AT_RECURSIVE, _SYS_MOUNT_SETATTR = -100, 0x8000, 442
_SCMP_ACT_ALLOW, _SCMP_ACT_ERRNO = 0x7FFF0000, 0x50000


def _check(status: int, call: str) -> None:
    if status != 0:
        sys.exit(f"{call}: {os.strerror(ctypes.get_errno())}")


def _protect_files(writable: str) -> None:
    """Unlike Landlock, a read-only mount also protects a file's mode and dates."""
    libc = ctypes.CDLL(None, use_errno=True)

    # mount(8) can change a whole tree of mounts only from util-linux 2.39 on.
    def change(path: bytes, flags: int, to_set: int, to_clear: int) -> None:
        attributes = (ctypes.c_uint64 * 4)(to_set, to_clear)
        size = ctypes.c_size_t(ctypes.sizeof(attributes))
        status = libc.syscall(_SYS_MOUNT_SETATTR, _AT_FDCWD, path, flags, attributes, size)
        _check(status, "mount_setattr")

    exceptions = {writable: _MOUNT_ATTR_RDONLY, **dict.fromkeys(_DEVICES, _MOUNT_ATTR_NODEV)}
    change(b"/", _AT_RECURSIVE, _MOUNT_ATTR_RDONLY | _MOUNT_ATTR_NODEV, 0)
    for name, attribute in exceptions.items():
        path = os.fsencode(name)
        _check(libc.mount(path, path, None, ctypes.c_ulong(_MS_BIND), None), "mount")
        change(path, 0, 0, attribute)
    os.chdir(os.getcwd())  # It was entered through the mount that is now read-only.


def _forbid_sockets() -> None:
    """A network namespace still reaches the services that listen on a file, as Docker does."""
    seccomp = ctypes.CDLL("libseccomp.so.2", use_errno=True)
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(_SCMP_ACT_ALLOW))
    for name in (b"socket", b"io_uring_setup"):
        number = seccomp.seccomp_syscall_resolve_name(name)
        refusal = _SCMP_ACT_ERRNO | errno.EACCES
        _check(seccomp.seccomp_rule_add(rules, refusal, number, 0), "seccomp_rule_add")
    _check(seccomp.seccomp_load(rules), "seccomp_load")


def main(writable: str, *command: str) -> int:
    if writable:
        _protect_files(writable)
        _forbid_sockets()
    # In a session of its own, a script's `kill 0` reaches neither adopt nor the user's shell.
    process = subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    assert process.stdout is not None
    # A job in the background may still have a compile to record. Most hold the pipe until then.
    for line in process.stdout:
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()
    status = process.wait()
    with contextlib.suppress(OSError):
        for _ in range(20):
            os.killpg(process.pid, 0)
            time.sleep(0.05)
            with contextlib.suppress(ChildProcessError):
                os.waitpid(-1, os.WNOHANG)
        os.killpg(process.pid, signal.SIGKILL)
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
