"""Everyday index scans on cold data, which stock reads one block at a time."""

from collections.abc import Iterator
from dataclasses import replace

from iobench import shop
from iobench.model import BEST_STOCK, Cache, Case, Claim, Device, Profile
from iobench.statements import cold, on_emulated_device

GAINS = {
    "range": 20,
    "page": 5,
    "newest": 20,
    "first": 0.97,
    "id-list": 10,
    "leaves": 8,
    "toast": 8,
    "blob-scan": 2.5,
    "nearest": 5,
    "trigram": 5,
}


def cases(profile: Profile) -> Iterator[Case]:
    own_disk = shop.dataset(profile)
    slow = on_emulated_device(own_disk)
    for name in profile.choose(list(GAINS)[:1], list(GAINS)):
        yield cold(slow, shop.QUERIES[name].load, BEST_STOCK, GAINS[name])
    if not profile.choose(False, True):
        return

    for name in ("range", "id-list"):
        yield cold(slow, shop.QUERIES[name].load, BEST_STOCK, 10, direct=True)
    yield cold(own_disk, shop.QUERIES["range"].load, BEST_STOCK, 2)

    pages = shop.at_random("pages", shop.BY_TIME.format("{}", 100), 100, 32)
    yield Case(
        "32 clients, 4 channels",
        slow,
        Cache.COLD,
        [replace(pages, transactions=3)],
        device={0: Device(1000, 4)},
        claims=[Claim("fork", BEST_STOCK, 0.95)],
    )

    points = shop.at_random("point reads", "SELECT name FROM customer WHERE id = 1 + {} / 3", 1, 4)
    scans = shop.at_random("scans", shop.BY_TIME.format("{}", 1000), 1000, 1)
    yield Case(
        "point reads beside a scan, 8 channels",
        slow,
        Cache.COLD,
        [replace(load, seconds=3) for load in (points, scans)],
        device={0: Device(1000, 8)},
        claims=[Claim("fork", BEST_STOCK, 0.9)],
    )
