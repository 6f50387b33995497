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

    # One client in eight wants a range, and the others a page.
    rows = "(CASE WHEN :client_id % 8 = 0 THEN 3000 ELSE 100 END)"
    mixed = shop.at_random("pages and ranges", shop.BY_TIME.format("{}", rows), rows, 32)
    yield Case(
        "32 clients, 4 channels",
        slow,
        Cache.COLD,
        [replace(mixed, transactions=1)],
        device={0: Device(1000, 4)},
        claims=[Claim("fork", BEST_STOCK, 0.95)],
    )

    pages = shop.at_random("pages", shop.BY_TIME.format("{}", 100), 100, 4)
    yield cold(slow, replace(pages, name="pages, 4 clients", transactions=20), BEST_STOCK, 2.5)

    points = shop.at_random("point reads", "SELECT name FROM customer WHERE id = 1 + {} / 3", 1, 4)
    yield cold(slow, replace(points, transactions=100), BEST_STOCK, 0.97)

    scans = shop.at_random("scans", shop.BY_TIME.format("{}", 1000), 1000, 1)
    yield Case(
        "point reads beside a scan, 8 channels",
        slow,
        Cache.COLD,
        [replace(load, seconds=3) for load in (points, scans)],
        device={0: Device(1000, 8)},
        claims=[Claim("fork", BEST_STOCK, 0.9)],
    )
