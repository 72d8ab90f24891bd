"""Records a release in tests/released/COMMIT/, by running that commit's build."""

import json
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, contextmanager, suppress
from getpass import getuser
from pathlib import Path

from cgroups import NodeManager
from localcluster.cluster import raise_on_termination
from localcluster.spec import REPO, TARGET
from releases import FROZEN, build_of, command, java, mixed
from releases.facts import types
from support import MIB, Mount, eventually, kill

LOOP_FILES = Path(__file__).with_name("releases") / "loops"
EXAMPLE_VALUES = {
    "SIZE": "64MiB",
    "TIME": "3s",
    "HOST:PORT": "127.0.0.1:7480",
    "SHARE": 0.25,
    "COUNT": 2,
    "NAME=VALUE": "a=b",
    "nothing": False,
}


def source(release, path):
    return subprocess.check_output(["git", "show", f"{release}:{path}"], cwd=REPO, text=True)


def save(file, facts):
    file.write_text(json.dumps(facts, indent=0, sort_keys=True) + "\n")


def freeze_interface(release, out, scratch):
    build = build_of(release)
    flags = command.flags(build)
    save(out / "flags.json", flags)
    takes = {m[1]: kind for fact, kind in flags.items() if (m := re.search(r"--(.*) takes", fact))}
    keys = sorted(takes.keys() - {"help", "config"})
    lines = [
        f"{k.replace('-', '_')} = {json.dumps(EXAMPLE_VALUES.get(takes[k], 'x'))}" for k in keys
    ]
    (out / "memloop.toml").write_text("\n".join(lines) + "\n")
    assert command.run(build, "hadoop-conf", "--config", out / "memloop.toml").returncode == 0
    save(out / "answers.json", command.Session(build, scratch).describe())
    for file in Path(shutil.copytree(LOOP_FILES, out / "loops")).glob("*.toml"):
        save(file.with_suffix(".json"), command.order_of(build, file, scratch))
    (out / "memloop.proto").write_text(source(release, "proto/memloop.proto"))
    java.write_stubs(build.jar, out / "java")
    manual = source(release, "docs/hadoop.md") + source(release, "docs/loops.md")
    save(out / "hadoop-settings.json", java.settings(build.jar, manual))


def freeze_cache_directory(site, out, scratch):
    """That of a bypassed mount that was killed while `nobody` was writing a file."""
    mount, env = Mount(scratch / "mount", scratch / "cache", None), site.cluster.env
    mount.path.mkdir()
    site.client.put("/cached/whole", b"a whole file\n", blocksize=MIB)
    site.client.put("/cached/part", bytes(MIB) + b"a second split\n", blocksize=MIB)
    site.client.request("PUT", "SETPERMISSION", "/cached", permission="777")
    flags = ["--memory=0", "--disk=64m", f"--cache-dir={mount.cache_dir}"]
    command.run(site.build, "mount", site.client.uri("/cached"), mount.path, *flags, env=env)
    with ExitStack() as stack:
        stack.callback(command.run, site.build, "unmount", mount.path, "--force")
        splits = []
        with mount.control() as call:
            for name, index in (("whole", 0), ("part", 1)):
                file = call(describe={"path": name})["file"]
                call(warm={"file": file["file"], "index": index})
                text = site.client.get(f"/cached/{name}")[index * MIB :].decode()
                splits.append({"key": file["file"]["key"], "index": index, "text": text})
            roll = mount.cache_dir / "splits/roll"
            keys = [bytes.fromhex(split["key"]) for split in splits]
            eventually(lambda: roll.exists() and all(key in roll.read_bytes() for key in keys))
            stack.enter_context(mixed.unfinished(mount.data / "unfinished"))
            pid = call(bypass={"on": True})["status"]["pid"]
        kill(pid)
    shutil.copytree(mount.cache_dir, out / "cache", ignore=shutil.ignore_patterns("memloop*"))
    save(out / "cache.json", splits)


@contextmanager
def watching_progress(root, out):
    """Keeps the last line that tasks have shown in each stage."""
    lines, done = {}, threading.Event()

    def watch():
        while not done.wait(0.05):
            with suppress(OSError, IndexError):
                for file in root.glob("*/tmp/nm-local-dir/usercache/*/*/*/*/tmp/memloop-progress"):
                    line = file.read_text()
                    lines[line.split()[2]] = line

    threading.Thread(target=watch, daemon=True).start()
    yield
    done.set()
    out.mkdir()
    for stage, line in lines.copy().items():
        (out / stage).write_text(line)


def freeze_loop_state(client, out):
    out.mkdir()
    [loop] = client.names(home := f"/user/{getuser()}/.memloop")
    (out / "checkpoint").write_bytes(client.get(f"{home}/{loop}/checkpoint"))
    [step] = client.names(caches := f"{home}/{loop}/caches")
    [job] = client.names(f"{caches}/{step}")
    # The request is a digest for each of this cluster's settings, which no other would match.
    for name in set(client.names(f"{caches}/{step}/{job}")) - {"request"}:
        (out / name).write_bytes(client.get(f"{caches}/{step}/{job}/{name}"))


def freeze_journals(build, out, scratch):
    """Of a task in YARN's cgroup and of one in the leveler's own. Returns the facts of a change."""
    out.mkdir()
    for name, weight in (("yarn", 200), ("own", None)):
        node, state = NodeManager(scratch / name), scratch / f"state-{name}"
        try:
            container = node.skewed(weight=weight)[0].container
            with mixed.levelling(build, state, f"--node-name={node.name}", "--json") as leveler:
                change = next(json.loads(line) for line in leveler.stdout if container in line)
                text = (state / "journal" / f"{container}.json").read_text()
        finally:
            node.stop()
        boot = json.loads(text)["boot"]
        for real, neutral in ((boot, "BOOT"), (node.name, "node"), (container, "container")):
            text = text.replace(real, neutral)
        for top in node.slices:
            text = text.replace(f"{top.parent}/", "CGROUPS/" if top == node.slices[0] else "IO/")
        (out / f"{name}.json").write_text(text)
    return types("level", change)


def freeze(release, out, scratch):
    build = build_of(release)
    for name in ("interface", "loop", "node"):
        (scratch / name).mkdir()
    freeze_interface(release, out, scratch / "interface")
    save(out / "level.json", freeze_journals(build, out / "journal", scratch))
    with mixed.running(TARGET / "freeze-cluster") as site:
        site.install(build, [build, build])
        site.run_coordinator(build)
        site.run_mounts([build, build])
        freeze_cache_directory(site, out, scratch / "node")
        with watching_progress(site.cluster.spec.root, out / "progress"):
            facts = mixed.describe_jobs(
                site,
                "/sums",
                scratch / "loop",
                lambda: freeze_loop_state(site.client, out / "loop-state"),
            )
    save(out / "jobs.json", facts)
    shutil.copytree(scratch / "loop/state/profiles", out / "profiles")


def main(release):
    if (FROZEN / release).exists():
        sys.exit(f"freeze: {FROZEN / release} exists, and a release is frozen only once")
    raise_on_termination()
    with tempfile.TemporaryDirectory(prefix="memloop-freeze-") as name:
        scratch = Path(name)
        scratch.chmod(0o755)
        (scratch / "out").mkdir()
        freeze(release, scratch / "out", scratch)
        private = "|".join(map(re.escape, (str(REPO), scratch.name, socket.gethostname())))
        for file in filter(Path.is_file, (scratch / "out").rglob("*")):
            found = re.search(rf"(?<!\w)({private})\b", file.read_text("latin-1"))
            assert not found, f"{file} names {found[0]}"
        shutil.copytree(scratch / "out", FROZEN / release, copy_function=shutil.copyfile)


if __name__ == "__main__":
    main(*sys.argv[1:])
