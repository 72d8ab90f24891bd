"""The Java API that the manual documents. It is kept as source without bodies, for japicmp."""

import re
import shutil
import subprocess
import zipfile

from localcluster.spec import TARGET

CLASSES = [
    *("MemLoopCounter", "MemLoopFileSystem", "RecordDistance"),
    *(f"loop.{name}" for name in ("Distance", "Iteration", "Loop", "LoopRefusedException")),
]


def _run(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True)


def _with_names(parameters):
    kinds = re.split(r", (?![^<]*>)", parameters[0])
    return ", ".join(f"{kind} p{number}" for number, kind in enumerate(kinds))


def _declaration(jar, name):
    shown = _run("javap", "-protected", "-constants", "-cp", jar, name).stdout.splitlines()
    head, members = shown[1], [line.strip().removesuffix(";") for line in shown[2:-1]]
    simple = re.split(r"[.$]", name)[-1]
    if not head.startswith("public"):
        return []
    if "extends java.lang.Enum<" in head:
        constants = [one.split()[-1] for one in members if "(" not in one]
        return [f"public enum {simple} {{", *(f"  {one}," for one in constants), "}"]
    lines = [head.replace(name, simple).replace("public", "public" + " static" * ("$" in name))]
    is_interface = " interface " in head
    if not is_interface and not any(f" {name}(" in one for one in members):
        lines.append(f"  private {simple}() {{}}")
    for member in members:
        has_body = "(" in member.partition(" = ")[0] and " abstract " not in member
        member = member.replace(f" {name}(", f" {simple}(").replace("$", ".")
        member = re.sub(r"(?<=\()[^)]+", _with_names, member)
        lines.append(f"  {member}{' { throw null; }' if has_body else ';'}")
    with zipfile.ZipFile(jar) as archive:
        inner = rf"({re.escape(name)}\$[A-Z]\w*)\.class"
        for entry in sorted(archive.namelist()):
            if found := re.fullmatch(inner, entry.replace("/", ".")):
                lines += [f"  {line}" for line in _declaration(jar, found[1])]
    return [*lines, "}"]


def write_stubs(jar, directory):
    directory.mkdir()
    for name in CLASSES:
        package, _, simple = f"io.memloop.hadoop.{name}".rpartition(".")
        lines = [f"package {package};", "", *_declaration(jar, f"{package}.{simple}"), ""]
        (directory / f"{simple}.java").write_text("\n".join(lines))


def settings(jar, manual):
    """The default that the manual gives for each Hadoop key that the jar's code names."""
    with zipfile.ZipFile(jar) as archive:
        code = b"".join(map(archive.read, archive.namelist()))
    rows = re.findall(r"^\| (`memloop\..*?) \| (.*?) \|", manual, re.M)
    defaults = {key: default for keys, default in rows for key in re.findall("`(.*?)`", keys)}
    # A class file has each string behind its length.
    return {key: was for key, was in defaults.items() if bytes([len(key)]) + key.encode() in code}


def incompatibilities(stubs, jar, hadoop, directory):
    """japicmp's report, which is empty if programs for `stubs` compile and run with `jar`."""
    quick = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
    class_path = ":".join(map(str, hadoop.home.glob(f"lib/hadoop-*-{hadoop.home.name}.jar")))
    options = [*(f"-J{one}" for one in quick), "-proc:none", "-cp", class_path]
    compiled = _run("javac", *options, "-d", directory / "api", *stubs.glob("*.java"))
    assert compiled.returncode == 0, compiled.stderr
    old = shutil.make_archive(directory / "api", "zip", directory / "api")
    classes = (directory / "api").rglob("*.class")
    names = [".".join(one.relative_to(directory / "api").with_suffix("").parts) for one in classes]
    [japicmp] = (TARGET / "tools/japicmp").glob("*.jar")
    done = _run(
        *("java", *quick, "-jar", japicmp, "--old", old, "--new", jar, "--only-incompatible"),
        *("--include", ";".join(names)),
        *("--old-classpath", class_path, "--new-classpath", class_path),
        *("--error-on-binary-incompatibility", "--error-on-source-incompatibility"),
    )
    return done.stdout + done.stderr if done.returncode else ""
