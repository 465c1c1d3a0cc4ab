"""Other tools, each in an environment of its own: they need other versions of our libraries."""

import subprocess
import venv
from pathlib import Path

REQUIREMENTS = {
    "biolearn": "biolearn==0.9.1 seaborn torch==2.13.0",
    "mhaptk": "mhaptk==1.3 matplotlib pandas<3 pysam pytabix scipy seaborn tqdm",
}


def peer_programs(name: str, workdir: Path) -> Path:
    """Install a peer unless that has been done, and return its folder of programs."""
    environment = workdir / f"{name}-venv"
    if not (done := environment / "installed").exists():
        venv.create(environment, with_pip=True)
        install = [environment / "bin" / "pip", "install", "--quiet", *REQUIREMENTS[name].split()]
        subprocess.run(install, check=True)
        done.touch()
    return environment / "bin"
