"""Each stage as a session: `nox -s register -- NAME`.

All sessions share one environment, so that a plan is measured with the versions that it was frozen with.
"""

import hashlib
import sys
from pathlib import Path

import nox

nox.options.default_venv_backend = "none"
nox.options.sessions = ["lint", "tests"]

ROOT = Path(__file__).parent
ENVIRONMENT = ROOT / ".nox" / "environment"


def run(session: nox.Session, program: str, *arguments: str, extra: str = "") -> None:
    """Run a program in the shared environment, which is installed again only if pyproject.toml changes."""
    wanted = hashlib.sha256(bytes(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()[:16]
    stamp = ENVIRONMENT / f"installed-{wanted}-{extra}"
    if not any(ENVIRONMENT.glob(stamp.name + "*")):
        session.run(sys.executable, "-m", "venv", ENVIRONMENT)
        session.run(ENVIRONMENT / "bin" / "pip", "install", "--quiet", "--editable", f".[{extra}]" if extra else ".")
        stamp.touch()
    session.run(ENVIRONMENT / "bin" / program, *arguments)


def add_command(command: str, summary: str) -> None:
    def call(session: nox.Session) -> None:
        run(session, "qec-harness", command, *session.posargs)

    call.__doc__ = summary
    nox.session(name=command)(call)


add_command("calibrate", "Choose the compositions' thresholds: -- NAME")
add_command("check", "Try a plan before freezing it: -- NAME")
add_command("register", "Freeze a plan and wait for its round: -- NAME")
add_command("accuracy", "Read the registered shots: -- NAME")
add_command("timing", "Time the decoders: -- NAME")
add_command("report", "Write the report: -- NAME")
add_command("gate", "Judge the claims: -- [NAME]")
add_command("audit", "Replay the evidence: -- [NAME]")
add_command("demo", "Run the whole flow offline: -- [DIR]")


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests that need no GPU."""
    run(session, "pytest", "-n", "auto", *session.posargs, extra="dev")


@nox.session
def gpu(session: nox.Session) -> None:
    """Run the timers, the engines and CUDA-Q's decoder on an NVIDIA card."""
    run(session, "pytest", "-m", "gpu", *session.posargs, extra="dev,cudaq,tensorrt")


@nox.session
def bench(session: nox.Session) -> None:
    """Time each command and function, beside sinter."""
    # With the tests' --dist, pytest-benchmark would time nothing.
    options = ["-p", "benchmark", "--dist=no", "--benchmark-columns=min,max", "--benchmark-time-unit=s"]
    run(session, "pytest", "benchmarks", *options, *session.posargs, extra="dev")


@nox.session
def lint(session: nox.Session) -> None:
    """Check style, types and the direction of imports."""
    run(session, "ruff", "check", ".", extra="dev")
    run(session, "ruff", "format", "--check", ".", extra="dev")
    run(session, "mypy", extra="dev")
    run(session, "lint-imports", extra="dev")
