"""Other tools, each in an environment of its own: they need other versions of our libraries."""

import subprocess
import sys
import venv
from pathlib import Path

REQUIREMENTS = {
    "biolearn": "biolearn==0.9.1 seaborn torch==2.13.0",
    "mhaptk": "mhaptk==1.3 matplotlib pandas<3 pysam pytabix scipy seaborn tqdm",
}
BASELINE_COMMIT = "c0fab81"


def peer_programs(name: str, workdir: Path) -> Path:
    """Install a peer unless that has been done, and return its folder of programs."""
    return _install(workdir / f"{name}-venv", REQUIREMENTS[name].split())


def baseline(workdir: Path) -> tuple[Path, Path]:
    """Check out and install clockbook 0.1.0, and return the checkout and its Python."""
    checkout = workdir / "baseline"
    if not checkout.exists():
        subprocess.run(["git", "clone", "--quiet", Path(__file__).parents[1], checkout], check=True)
        subprocess.run(["git", "-C", checkout, "checkout", "--quiet", BASELINE_COMMIT], check=True)
    return checkout, _install(workdir / "baseline-venv", ["-e", f"{checkout}[dev]"]) / "python"


def _install(environment: Path, requirements: list[str]) -> Path:
    if not (done := environment / "installed").exists():
        venv.create(environment)
        install = ["-m", "uv", "pip", "install", "--quiet", "--compile-bytecode"]
        subprocess.run([sys.executable, *install, "-p", environment, *requirements], check=True)
        done.touch()
    return environment / "bin"
