"""The catalogue: one table of it all, and a comparison of each family."""

from symloss.report.comparison import Comparison
from symloss.report.reproduction.pages import Files, page
from symloss.report.selection import families, selected
from symloss.report.table import DEFAULT_COLUMNS, Table, table

FAMILIES = list(families())
_STATISTICAL = ("estimates", "proper", "calibrated")


def index() -> Files:
    found = [(name, _stem(name), _overview(members)) for name, members in families().items()]
    return {"atlas.md": page("atlas.md", families=found)}


def _overview(members: list[str]) -> Table:
    """With those of the statistical properties that apply to any of the family."""
    whole = table(members, [*DEFAULT_COLUMNS, *_STATISTICAL])
    columns = (name for name in whole.properties if any(row[name].applicable for row in whole))
    return Table(whole, list(columns))


def family(name: str) -> Files:
    comparison = Comparison(selected([name], {}), title=f"{name.capitalize()} losses")
    figures = comparison.figures(f"figures/{_stem(name)}")
    return {f"{_stem(name)}.md": comparison.to_markdown(list(figures)), **figures}


def _stem(name: str) -> str:
    return f"atlas-{name.replace(' ', '-')}"
