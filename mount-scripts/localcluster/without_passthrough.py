"""Runs a command whose requests for FUSE passthrough get EPERM, as an unprivileged daemon's do.

A user namespace would do the same, but no test outside it could use the mount.
"""

import ctypes
import errno
import os
import struct
import sys

# The words to put before the command.
WITHOUT_PASSTHROUGH = (sys.executable, "-I", __file__)

FUSE_DEV_IOC_BACKING_OPEN = 0x4010E501
PR_SET_SECCOMP, SECCOMP_MODE_FILTER = 22, 2
LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
SECOND_ARGUMENT, FAIL, ALLOW = 24, 0x0005_0000, 0x7FFF_0000
FILTER = [
    (LOAD, 0, 0, SECOND_ARGUMENT),
    (JUMP_IF_EQUAL, 0, 1, FUSE_DEV_IOC_BACKING_OPEN),
    (RETURN, 0, 0, FAIL | errno.EPERM),
    (RETURN, 0, 0, ALLOW),
]

if __name__ == "__main__":
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in FILTER))
    program = struct.pack("HP", len(FILTER), ctypes.addressof(code))
    if ctypes.CDLL(None, use_errno=True).prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program):
        sys.exit(f"cannot filter system calls: {os.strerror(ctypes.get_errno())}")
    os.execvp(sys.argv[1], sys.argv[1:])
