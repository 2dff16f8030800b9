"""An analysis in LaTeX."""

import shutil
import subprocess
from dataclasses import replace

import pytest

import symloss
from symloss import catalog

START = r"\documentclass{article}\usepackage{amsmath,booktabs}\begin{document}"
needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")


def compiled(folder, fragments):
    body = "\n\\clearpage\n".join(fragments)
    (folder / "a.tex").write_text(f"{START}\n{body}\\end{{document}}", encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "a.tex"]
    result = subprocess.run(command, cwd=folder, capture_output=True, input=b"")
    log = result.stdout.decode(errors="replace")
    assert result.returncode == 0, log[-800:]
    return log


def test_it_has_the_formula_the_derivatives_and_the_verdicts():
    text = symloss.analyze("log(cosh(r))*c").to_latex()
    assert r"\[ L(r) = \log\left(\cosh\left(r\right)\right) c \]" in text
    assert r"\[ L'(r) = c \tanh\left(r\right) \]" in text
    assert r"Lipschitz constant & \raggedright $c$" in text
    assert "minimisers" not in text


def test_several_variables_get_an_equation_for_each_partial_derivative():
    text = symloss.analyze("u^2*v", var="u, v").to_latex()
    assert r"\[ \frac{\partial L}{\partial v} = u^{2} \]" in text
    assert r"\[ \frac{\partial^2 L}{\partial u \, \partial v} = 2 u \]" in text


def test_a_named_part_is_defined_once():
    assert symloss.analyze("crps").to_latex().count("where") == 1


def test_what_a_loss_estimates_is_typeset():
    assert r"\operatorname{Quantile}\left(\gamma\right)" in symloss.analyze("quantile").to_latex()


@needs_latex
def test_it_compiles_and_fits_the_page(tmp_path):
    hostile = replace(symloss.loss("abs(r)^lambda_1"), name=r"\input{x} 100% $ж_&#")
    gamma = "lgamma(1 + r^2) + log(i0(r))"
    sources = [
        "huber",
        "focal",
        "barron",
        "hampel",
        "student_t",
        "softmax_cross_entropy",
        hostile,
        gamma,
    ]
    fragments = [symloss.analyze(source).to_latex() for source in sources]
    fragments.append(symloss.analyze("ramp").to_latex(everything=True))
    assert "Overfull" not in compiled(tmp_path, fragments)


@pytest.mark.slow
@needs_latex
def test_the_catalogue_compiles(tmp_path):
    fragments = (symloss.analyze(name).to_latex() for name in list(catalog.builtin())[::3])
    assert "Output written" in compiled(tmp_path, fragments)
