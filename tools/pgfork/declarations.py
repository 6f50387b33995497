"""Writing what we declare in PostgreSQL 18's form in the form that later versions use."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .project import ForkError

SETTINGS_18 = "src/backend/utils/misc/guc_tables.c"
SETTINGS = "src/backend/utils/misc/guc_parameters.dat"
SHARED_MEMORY_18 = "src/backend/storage/aio/aio_init.c"
SHARED_MEMORY = "src/include/storage/subsystemlist.h"

# A Boolean or string entry of guc_tables.c.
SETTING = re.compile(
    r"""\{"(?P<name>\w+)",\s*(?P<context>\w+),\s*(?P<group>\w+),\s*
    gettext_noop\("(?P<short_desc>.*)"\),\s*
    (?:NULL|gettext_noop\("(?P<long_desc>.*)"\))(?:,\s*(?P<flags>\w[\w |]*))?\s*\},\s*
    &(?P<variable>\w+),\s*(?P<boot_val>true|false|".*"),\s*
    (?P<check_hook>\w+),\s*(?P<assign_hook>\w+),\s*(?P<show_hook>\w+)\s*\}""",
    re.VERBOSE,
)


def data_entry(fields: dict[str, str | None]) -> str:
    def pair(key: str) -> str:
        text = str(fields[key]).replace('\\"', '"').replace("'", "\\'")
        return f"{key} => '{text}',"

    fields["type"] = "bool" if fields["boot_val"] in ("true", "false") else "string"
    heading = ("name", "type", "context", "group")
    rest = [key for key in fields if key not in heading and fields[key] not in (None, "NULL")]
    return "\n  ".join(["{ " + " ".join(map(pair, heading)), *map(pair, rest)]) + "\n},\n\n"


def add_settings(data: str, added: Sequence[str]) -> str:
    """The entries of guc_parameters.dat are in the order of their names."""
    text = "".join(added)
    entries = [match.groupdict() for match in SETTING.finditer(text)]
    if len(entries) != text.count("PGC_"):
        raise ForkError(f"{SETTINGS}: only Boolean and string settings can be moved there")

    for fields in entries:
        # An entry may begin with a comment.
        later = (
            match.start()
            for match in re.finditer(r"(?m)^(?:#.*\n)*\{ name => '(\w+)'", data)
            if match[1].lower() > fields["name"]
        )
        at = next(later, data.rindex("]"))
        data = data[:at] + data_entry(fields) + data[at:]
    return data


def add_shared_memory(subsystems: str, added: Sequence[str]) -> str:
    """See PGAIO_DEFINE_SHMEM."""
    parts = re.findall(r"(\w+)_shmem_init\(\)", "".join(added))
    return subsystems + "".join(f"PG_SHMEM_SUBSYSTEM({part}_shmem_callbacks)\n" for part in parts)


# For a file of 18's: the one that takes its place if the tree has it, and how to add to that.
SUCCESSORS = {
    SETTINGS_18: (SETTINGS, add_settings),
    SHARED_MEMORY_18: (SHARED_MEMORY, add_shared_memory),
}
