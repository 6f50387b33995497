"""A project with a three-file upstream, for testing the tools in milliseconds."""

import contextlib
import hashlib
import io
import os
import tarfile
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from pgfork.project import Project

LINES = "".join(f"line {n}\n" for n in range(1, 21))


def patch(subject, path, line, replacement):
    context = [f" line {n}\n" for n in range(line - 2, line + 3)]
    context[2] = f"-line {line}\n+{replacement}\n"
    return (
        f"{subject}\n\nBecause.\n\ndiff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n"
        f"@@ -{line - 2},5 +{line - 2},5 @@\n{''.join(context)}"
    )


class FakeProjectTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory(prefix="with space ")
        self.addCleanup(scratch.cleanup)
        self.scratch = Path(scratch.name)
        self.project = Project(self.scratch / "project")
        self.tree = self.project.tree()

        self.tarball, digest = self.release("18.6")

        self.write("upstream.ini", f"[postgresql]\nversion = 18.6\nsha256 = {digest}\n")
        self.write("patches/build/subproject.patch", patch("Build", "meson.build", 5, "built"))
        self.write("patches/first.patch", patch("First", "src/a.c", 5, "first"))
        self.write("patches/second.patch", patch("Second", "src/a.c", 15, "second"))
        self.write("patches/series", "first.patch\n\tsrc/new.c\nsecond.patch\n")
        self.write("src/new.c", "new\n")

        stack = contextlib.ExitStack()
        self.addCleanup(stack.close)
        stack.enter_context(
            mock.patch.dict(
                os.environ, PG_TARBALL=str(self.tarball), XDG_CACHE_HOME=str(self.scratch / "cache")
            )
        )
        stack.enter_context(contextlib.redirect_stderr(io.StringIO()))

    def release(self, version, **changed):
        """Make a tarball, with the text given for a.c, b.c or meson.build, and its checksum."""
        tarball = self.scratch / f"source-{version}.tar.bz2"
        with tarfile.open(tarball, "w:bz2") as archive:
            for name in ("meson.build", "src/a.c", "src/b.c"):
                content = changed.get(Path(name).stem, LINES).encode()
                member = tarfile.TarInfo(f"postgresql-{version}/{name}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        return tarball, hashlib.sha256(tarball.read_bytes()).hexdigest()

    def write(self, path, text):
        target = self.project.root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(text.encode())

    def read(self, path):
        return (self.project.root / path).read_text()
