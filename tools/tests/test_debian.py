import unittest

from pgfork.debian import as_source_lines
from pgfork.project import Project
from pgfork.upstream import Pin


class Sources(unittest.TestCase):
    def test_both_of_apts_formats_keep_their_keys(self):
        self.assertEqual(
            as_source_lines("deb [ signed-by=/k ] http://a b c\n# deb x\ndeb-src http://a b c\n"),
            "deb-src [ signed-by=/k ] http://a b c\n# deb x\n\n",
        )
        self.assertEqual(
            as_source_lines("Types: deb deb-src\nURIs: http://deb.a\nSigned-By: /k\n"),
            "Types: deb-src\nURIs: http://deb.a\nSigned-By: /k\n",
        )

    def test_the_image_starts_from_the_pinned_release(self):
        project = Project.here()
        recipe = (project.root / "Containerfile").read_text()
        self.assertIn(f"ARG BASE=postgres:{Pin.read(project).version}\n", recipe)
