"""Tests of faults that need more than a TAP test may assume: root, libfaketime or spin."""

import os

# That got us past tools/unprivileged.  The servers that we start must not follow.
os.environ.pop("FORK_KEEP_ROOT", None)
