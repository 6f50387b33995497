"""Nested loops, subplans and partitions on cold data: one index search for each row."""

from collections.abc import Iterator
from dataclasses import replace

from iobench import shop
from iobench.model import Cache, Case, Claim, Device, Profile
from iobench.statements import cold, on_emulated_device

GAINS = {
    "join": 12,
    "subplan": 12,
    "two parents": 5,
    "first of a join": 0.97,
    "computed key": 5,
    "page of a subquery": 5,
    "recursion": 5,
    "partitions": 5,
}


def cases(profile: Profile) -> Iterator[Case]:
    slow = on_emulated_device(shop.dataset(profile))
    for name in profile.choose(list(GAINS)[:1], list(GAINS)):
        yield cold(slow, shop.QUERIES[name].load, "stock-3", GAINS[name])

    if profile.choose(False, True):
        yield Case(
            "16 clients, 4 channels",
            slow,
            Cache.COLD,
            [replace(shop.at_random("joins", shop.JOIN, 1000, 16), transactions=1)],
            device={0: Device(1000, 4)},
            claims=[Claim("fork", "stock-3", 0.95)],
        )
