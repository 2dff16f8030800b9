"""The reports' Markdown, from their templates."""

from pathlib import Path

from matplotlib.figure import Figure

from symloss.report.comparison.typesetting import templates

Files = dict[str, str | Figure]


def page(template: str, **content: object) -> str:
    return templates(Path(__file__).with_name("templates")).get_template(template).render(content)
