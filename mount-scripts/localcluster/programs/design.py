"""The ways to run a program's jobs. Each is only a set of client settings."""

from dataclasses import dataclass, replace
from enum import StrEnum

from ..cluster import Cluster
from ..site import settings_in
from ..spec import CONTAINER_MB
from . import tez

POOL_KEY = "memloop.pool.enabled"
REUSE_KEY = "memloop.reuse.paths"
_QUICK_COMPILER = "-XX:TieredStopAtLevel=1"
_MASTER_OPTIONS = "yarn.app.mapreduce.am.admin-command-opts"
_TASK_OPTIONS = ("mapreduce.admin.map.child.java.opts", "mapreduce.admin.reduce.child.java.opts")
_UBER = {
    "mapreduce.job.ubertask.enable": "true",
    # The master gets a task's container, and the heap that Hadoop gives a task there.
    "yarn.app.mapreduce.am.resource.mb": str(CONTAINER_MB),
    "yarn.app.mapreduce.am.command-opts": f"-Xmx{round(CONTAINER_MB * 0.8)}m",
}


class Engine(StrEnum):
    """What runs the jobs. Its value is the type of its YARN applications."""

    STOCK = "MAPREDUCE"
    POOL = "MEMLOOP-POOL"
    TEZ = "TEZ"
    SPARK = "SPARK"


@dataclass(frozen=True)
class Design:
    engine: Engine
    # In the JVMs that run tasks. Clients, and masters that run none, have only the quick one.
    full_compiler: bool = False
    uber: bool = False
    # Settings that take the place of the engine's own, sorted by key.
    overrides: tuple[tuple[str, str], ...] = ()

    def __str__(self) -> str:
        compiler = "full" if self.full_compiler else "quick"
        overrides = "".join(f", {key}={value}" for key, value in self.overrides)
        return f"{self.engine.name.lower()}, {compiler} compiler{', uber' * self.uber}{overrides}"

    def having(self, key: str, value: str) -> "Design":
        return replace(self, overrides=tuple(sorted({**dict(self.overrides), key: value}.items())))

    def lacking(self, key: str) -> "Design":
        return replace(self, overrides=tuple(pair for pair in self.overrides if pair[0] != key))

    @property
    def application_type(self) -> Engine:
        """With the pool off, each of MemLoop's jobs is an application like one of stock's."""
        return Engine.STOCK if (POOL_KEY, "false") in self.overrides else self.engine

    def settings(self, cluster: Cluster) -> dict[str, str]:
        """All that a client's site files hold."""
        in_pool = self.engine is Engine.POOL
        settings = settings_in(cluster.spec.conf_dir("memloop" if in_pool else "stock"))
        if in_pool:
            settings[POOL_KEY] = "true"
        if self.uber:
            settings |= _UBER
        for key in [_MASTER_OPTIONS] if self.uber else _TASK_OPTIONS:
            others = [word for word in settings[key].split() if word != _QUICK_COMPILER]
            settings[key] = " ".join(others if self.full_compiler else [*others, _QUICK_COMPILER])
        if self.engine is Engine.TEZ:
            settings |= tez.settings()
        return settings | dict(self.overrides)

    @property
    def class_path(self) -> list[str]:
        """What a client needs besides Hadoop's jars and the program's."""
        return [tez.class_path()] if self.engine is Engine.TEZ else []
