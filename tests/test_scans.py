"""A scan that repeats and is larger than the cache keeps what fits, with nothing declared."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import KIB, MIB, eventually, noise

SPLIT = 256 * KIB


class Files:
    """Files of one size in a store, and what it costs a mount to read them."""

    def __init__(self, store, mount, prefix, count, size=SPLIT):
        self.mount = mount
        self.data = {f"{prefix}{n:03}": noise(size, f"{prefix}{n}") for n in range(count)}
        self.names = list(self.data)
        for name, data in self.data.items():
            store.put(name, data)

    def check(self, name):
        assert self.mount.read(name) == self.data[name], name

    def hit_share(self, names=None, readers=1):
        """Of one pass."""
        names, before = names or self.names, self.mount.fetched()
        with ThreadPoolExecutor(readers) as pool:
            list(pool.map(self.check, names))
        return 1 - (self.mount.fetched() - before) / sum(len(self.data[name]) for name in names)

    def hit_shares(self, passes, names=None):
        return [self.hit_share(names) for _ in range(passes)]


@pytest.fixture
def scanned(directory, mount_on):
    """Twelve files, of which a cache of eight keeps the last eight."""
    mount = mount_on(directory, memory="2m", disk="0")
    files = Files(directory, mount, "scan", 12)
    assert files.hit_shares(3) == pytest.approx([0, 0, 2 / 3])
    return files


@pytest.mark.parametrize(("memory", "disk"), [("16m", "0"), ("4m", "12m"), ("0", "16m")])
@pytest.mark.parametrize(("count", "size"), [(1, 24 * MIB), (8, 3 * MIB), (96, SPLIT)])
def test_a_scan_keeps_what_fits(directory, mount_on, memory, disk, count, size):
    mount = mount_on(directory, memory=memory, disk=disk)
    shares = Files(directory, mount, "f", count, size).hit_shares(5)
    assert min(shares[2:]) >= 0.55, shares
    assert mount.total("memory") + mount.total("disk") <= 16 * MIB


@pytest.mark.parametrize("memory", [8, 16])
def test_a_scan_of_one_large_file_is_served_with_and_without_a_window(store, mount_on, memory):
    mount = mount_on(store, memory=f"{memory}m", disk="0")
    shares = Files(store, mount, "f", 1, memory * MIB * 3 // 2).hit_shares(4)
    assert min(shares[2:]) >= 0.55, shares


def test_a_scan_of_ten_times_the_cache_keeps_a_tenth(directory, mount_on):
    mount = mount_on(directory, memory="2m", disk="0")
    assert Files(directory, mount, "f", 80).hit_shares(4) == pytest.approx([0, 0, 0.1, 0.1])


def test_a_scan_by_several_readers_in_a_changing_order_keeps_what_fits(directory, mount_on):
    mount = mount_on(directory, memory="8m", disk="0")
    files, rng = Files(directory, mount, "f", 96, 128 * KIB), random.Random(0)
    shares = [files.hit_share(rng.sample(files.names, 96), readers=4) for _ in range(8)]
    assert sum(shares[2:]) / 6 >= 0.55, shares


def outcome_of_ticket(files, name):
    """Reads as the adapter does, which goes to the store itself when it gets no ticket."""
    with files.mount.control() as ask:
        file = ask(describe={"path": name})["file"]["file"]
        ticket = ask(open_split={"file": file, "fill": True})["ticket"]
        if not ticket["name"]:
            return f"{ticket['outcome']}, no ticket"
        with (files.mount.path / ".memloop" / ticket["name"]).open("rb", buffering=0) as split:
            assert b"".join(iter(lambda: split.read(SPLIT - split.tell()), b"")) == files.data[name]
        return ticket["outcome"]


def test_a_scan_by_tickets_keeps_what_fits_and_its_misses_are_explained(directory, mount_on):
    mount = mount_on(directory, memory="2m", disk="0")
    files = Files(directory, mount, "f", 12)
    passes = [[outcome_of_ticket(files, name) for name in files.names] for _ in range(4)]
    kept = ["evicted, no ticket"] * 4 + ["memory"] * 8
    assert passes == [["cold"] * 12, ["evicted"] * 12, kept, kept]


def test_a_new_working_set_takes_the_cache_over_at_once(directory, scanned):
    assert Files(directory, scanned.mount, "new", 8).hit_shares(2) == [0, 1]


def test_a_part_of_the_scan_takes_the_cache_over(scanned):
    assert scanned.hit_shares(4, scanned.names[:4]) == [0, 0, 0.5, 1]


def test_what_left_before_the_scan_comes_back_at_its_first_read(directory, mount_on):
    mount = mount_on(directory, memory="2m", disk="0")
    old = Files(directory, mount, "old", 4)
    old.hit_shares(3)
    assert Files(directory, mount, "scan", 12).hit_shares(3)[2] > 0.55
    assert old.hit_shares(2) == [0, 1]


@pytest.mark.parametrize("command", ["warm", "pin"])
def test_warm_and_pin_get_in_and_the_scan_keeps_the_rest(scanned, command):
    first, mount = scanned.names[0], scanned.mount
    assert mount.run(command, mount.data / first)["fetched_bytes"] == SPLIT
    assert min(scanned.hit_shares(2)) > 0.55
    assert mount.tiers(first) == ["memory"]


def test_a_split_that_was_promoted_in_vain_needs_more_reads(directory, mount_on):
    mount = mount_on(directory, memory="256k")
    files = Files(directory, mount, "f", 2)
    a, b = files.names
    files.hit_share()
    for name in (a, b):
        files.hit_shares(2, [name])
        eventually(lambda name=name: mount.tiers(name) == ["memory"])
    for _ in range(3):
        files.hit_shares(2, [a])
        time.sleep(0.2)
        assert mount.tiers(a, b) == ["disk", "memory"]
        files.hit_shares(2, [b])
    files.hit_shares(5, [a])
    eventually(lambda: mount.tiers(a, b) == ["memory", "disk"])
