"""Each kind of store as another client sees it, never through MemLoop."""

import json
import os

from support import MIB, eventually


class DirectoryStore:
    env = None

    def __init__(self, path):
        path.mkdir()
        self.path = self.uri = path

    def put(self, name, data):
        new = self.path / f"{name}.new"
        new.parent.mkdir(parents=True, exist_ok=True)
        new.write_bytes(data)
        new.rename(self.path / name)

    def append(self, name, data):
        with (self.path / name).open("ab") as file:
            file.write(data)

    def get(self, name):
        return (self.path / name).read_bytes()

    def names(self, directory=""):
        return sorted(os.listdir(self.path / directory))

    def mode(self, name):
        return (self.path / name).stat().st_mode & 0o7777

    def chmod(self, name, mode):
        (self.path / name).chmod(mode)

    def delete(self, name):
        (self.path / name).unlink()

    def rename(self, old, new):
        (self.path / old).rename(self.path / new)

    def truncate(self, name, length):
        os.truncate(self.path / name, length)


class HdfsStore:
    def __init__(self, client, root):
        client.request("PUT", "MKDIRS", root)
        self.client, self.root = client, root
        self.uri, self.env = client.uri(root), client.cluster.env

    def request(self, method, op, name, body=None, **query):
        return self.client.request(method, op, f"{self.root}/{name}", body, **query)

    def put(self, name, data):
        self.client.put(f"{self.root}/{name}", data, blocksize=MIB)

    def append(self, name, data):
        self.request("POST", "APPEND", name, data)

    def get(self, name):
        return self.request("GET", "OPEN", name)

    def names(self, directory=""):
        return sorted(self.client.names(f"{self.root}/{directory}"))

    def mode(self, name):
        status = json.loads(self.request("GET", "GETFILESTATUS", name))
        return int(status["FileStatus"]["permission"], 8)

    def chmod(self, name, mode):
        self.request("PUT", "SETPERMISSION", name, permission=f"{mode:o}")

    def delete(self, name):
        self.request("DELETE", "DELETE", name)

    def rename(self, old, new):
        target = f"{self.root}/{new}"
        self.request("PUT", "RENAME", old, destination=target, renameoptions="OVERWRITE")

    def truncate(self, name, length):
        self.request("POST", "TRUNCATE", name, newlength=length)
        eventually(lambda: self.is_closed(name))

    def is_closed(self, name):
        """Whether nobody has a lease on it."""
        blocks = json.loads(self.request("GET", "GET_BLOCK_LOCATIONS", name))["LocatedBlocks"]
        return not blocks["isUnderConstruction"]
