"""Every command as a Python function. docs/python.md has examples.

Functions print nothing, take the study's folder as `root`, and raise `HarnessError` on bad input.
"""

from harness.decoders.to_sinter import as_sinter
from harness.errors import HarnessError, Mismatch, NotCheckable
from harness.progress import Progress
from harness.report.checks import Checks
from harness.verdicts.results import Results
from harness.workflow.audit import audit
from harness.workflow.calibrate import calibrate
from harness.workflow.check import check
from harness.workflow.compare import compare
from harness.workflow.conform import conform
from harness.workflow.demo import demo
from harness.workflow.disagreements import disagreements
from harness.workflow.doctor import doctor
from harness.workflow.fit import fit
from harness.workflow.gate import gate
from harness.workflow.generate import generate
from harness.workflow.init import init
from harness.workflow.measure import accuracy, timing
from harness.workflow.register import register
from harness.workflow.regression import regression
from harness.workflow.report import rank, report, run
from harness.workflow.sample import sample
from harness.workflow.train import train

__all__ = [
    "Checks",
    "HarnessError",
    "Mismatch",
    "NotCheckable",
    "Progress",
    "Results",
    "accuracy",
    "as_sinter",
    "audit",
    "calibrate",
    "check",
    "compare",
    "conform",
    "demo",
    "disagreements",
    "doctor",
    "fit",
    "gate",
    "generate",
    "init",
    "rank",
    "register",
    "regression",
    "report",
    "run",
    "sample",
    "timing",
    "train",
]
