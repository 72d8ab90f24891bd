"""Compares a mount's listings and lookups with HDFS's own, on generated names."""

import json
import os
import random
import stat
from concurrent.futures import ThreadPoolExecutor

from support import fails_with

# What a URL, a glob, a shell or a decoder might take for something else.
PIECES = [
    *("ts=2024-01-01 16%3A39%3A00", "%", "%25", "%2F", "%zz", "+", " ", "&op=", "?", "#", ";", "="),
    *("{x}", "[", "*", "\\", '"', "'", ",", "\t", "\n", ".", "~", "a", "Z", "0"),
    *("é", "e\u0301", "日本", "\uffee", "😀"),
]


def generate(count, seed):
    choose, names = random.Random(seed), set()
    while len(names) < count:
        names.add("".join(choose.choices(PIECES, k=choose.randint(1, 4))))
        names -= {".", ".."}
    return sorted(names)


def compare(hdfs, mount, count, seed=0):
    """Half of the names are made behind the mount, and half through it. Some are files."""
    *names, absent = generate(count + 1, seed)
    files = set(names[::16] + names[1::16])

    def make(number, name):
        path = mount.data / name
        if name in files:
            # Hadoop's redirect to a DataNode is not under test, so the bytes go by another name.
            if number % 2:
                hdfs.put(f"new{number}", name.encode())
                hdfs.rename(f"new{number}", name)
            else:
                path.write_bytes(name.encode())
        elif number % 2:
            hdfs.request("PUT", "MKDIRS", name)
        else:
            path.mkdir()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(make, range(count), names))
    listing = json.loads(hdfs.request("GET", "LISTSTATUS", ""))["FileStatuses"]["FileStatus"]
    assert sorted(entry["pathSuffix"] for entry in listing) == names
    theirs = [(entry["pathSuffix"], entry["type"] == "DIRECTORY") for entry in listing]
    with os.scandir(mount.data) as entries:
        # A listing that never ends fails here too.
        pairs = zip(entries, range(count + 1), strict=False)
        assert [(entry.name, entry.is_dir()) for entry, _ in pairs] == theirs
    for entry in listing:
        name = entry["pathSuffix"]
        found = (mount.data / name).stat()
        ours = (found.st_size, stat.S_IMODE(found.st_mode), found.st_mtime_ns // 10**6)
        assert ours == (entry["length"], int(entry["permission"], 8), entry["modificationTime"])
        if name in files:
            assert mount.read(name) == name.encode()
        else:
            assert os.listdir(mount.data / name) == []
    with fails_with("ENOENT"):
        (mount.data / absent).stat()
