import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def command():
    """The command line of a build, as a user runs it."""
    return lambda *arguments: [sys.executable, "-m", "clockbook", "build", *map(str, arguments)]


@pytest.fixture(scope="session")
def build(command):
    return lambda *arguments: subprocess.run(command(*arguments), capture_output=True, text=True)
