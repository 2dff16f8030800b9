"""The audit of other libraries' losses, and its confirmation in mpmath."""

from dataclasses import replace

import pytest

import symloss
from symloss.report.reproduction import library_losses, textbook
from symloss.report.reproduction.library_losses import Case

torch = pytest.importorskip("torch")

NAIVE = Case(
    "torch",
    "soft_margin",
    lambda f, y: torch.log1p(torch.exp(-y * f)).mean(),
    "real[N] sign[N]",
    textbook.soft_margin,
)


def test_a_fault_is_confirmed_only_if_mpmath_agrees():
    faults = library_losses.examined(NAIVE).audit.faults
    assert {fault.order for fault in faults} == {0, 1}
    for fault in faults:
        assert not library_losses.is_confirmed(
            NAIVE, replace(fault, expected=fault.expected + 0.01)
        )
    with pytest.raises(symloss.LossError, match="does not confirm"):
        library_losses.examined(NAIVE._replace(formula=textbook.huber))


def test_the_page_gives_versions_and_a_line_for_each_fault(monkeypatch):
    monkeypatch.setattr(library_losses, "version", lambda package: "1.2.3")
    finding = library_losses.examined(NAIVE)
    page = library_losses.report([finding])
    assert "PyTorch 1.2.3" in page
    assert all(fault.reproduction in page for fault in finding.audit.faults)
