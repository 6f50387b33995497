"""What the first release offered is still there.  Its views and results have tests of their own."""

import re
import subprocess
import sys
import unittest

from pgfork.project import Project
from pgfork.session import value

from .test_admin import WithCluster

ROOT = Project.here().root

OPTIONS = {
    "fork run": "",
    "fork watch": "--interval",
    "fork test": "--full",
    "fork soak": "--seed",
    "fork install": "--prefix --stock",
    "fork package": "--deb --output",
    "fork export": "-v --results --check --onto",
    "fork upgrade": "--sha256",
    "fork lint": "",
    "fork checkout": "",
    "fork refresh": "",
    "fork prepare": "--stock",
    "bench/run": "--list --thorough --full --smoke --rounds --contender --against --storage "
    "--output --fork --stock --no-page --report",
}

SETTINGS = {
    "io_min_workers": "3",
    "io_max_workers": "9",
    "io_worker_idle_timeout": "5s",
    "io_worker_launch_interval": "7ms",
    "io_worker_shortcuts": "cached,hint,yield,overtake,burst,dense",
    "log_io_workers": "on",
}


class Commands(unittest.TestCase):
    def test_each_takes_its_options(self):
        for command, options in OPTIONS.items():
            program, *words = command.split()
            usage = subprocess.check_output(
                [sys.executable, ROOT / program, *words, "--help"], text=True
            )
            self.assertLessEqual(set(options.split()), set(re.findall(r"-[\w-]+", usage)), command)


class Settings(WithCluster):
    def test_each_takes_its_values(self):
        with self.cluster.running(SETTINGS):
            for name, setting in SETTINGS.items():
                self.assertEqual(value(self.cluster, f"SHOW {name}"), setting)
