"""A streaming mapper that pays a fixed price for each line, and prints how many there were.

`cpu N` hashes the line N times. `disk DEVICE` reads one block of the device, past the page cache.
"""

import hashlib
import mmap
import os
import sys

BLOCK = 64 << 10


def main(resource: str, argument: str) -> None:
    disk = os.open(argument, os.O_RDONLY | os.O_DIRECT) if resource == "disk" else None
    block, count = mmap.mmap(-1, BLOCK), 0
    for line in sys.stdin.buffer:
        count += 1
        if disk is None:
            hashlib.pbkdf2_hmac("sha256", line, b"", int(argument))
        else:
            os.preadv(disk, [block], count * BLOCK)
    print(f"{count}\tlines")


if __name__ == "__main__":
    main(*sys.argv[1:])
