"""Write the report and the exports."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from datahub_joins.api.arguments import Location, Names, as_names
from datahub_joins.api.finder_base import FinderBase
from datahub_joins.errors import JoinsError

if TYPE_CHECKING:
    from datahub_joins.report.exports import Format


class Outputs(FinderBase):
    def report(self, output: Location = "joins.html", *, dialect: str | None = None) -> Path:
        """Write the HTML report, and return its absolute path."""
        from datahub_joins.report.page import report_page

        with self._findings(dialect) as findings:
            if not findings.joins:
                self.warn("The store holds no join to report.")
            page = report_page(findings, Path(self.store))
        path = Path(output).expanduser().absolute()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8")
        return path

    def export(
        self,
        format: Format,
        tables: Names = (),
        *,
        min_confidence: float = 0,
        dialect: str | None = None,
        dbt_project: Location | None = None,
    ) -> str:
        """All joins, or those that touch `tables`, as dbt tests, DBML, Mermaid, an Ossie model or SQL.

        With no `dialect`, the dbt tests suit both DuckDB and PostgreSQL. With `dbt_project`, a project's folder or
        its manifest, they refer to its own models, seeds and sources.
        """
        from datahub_joins.report.dbt import dbt_tests
        from datahub_joins.report.exports import WRITERS
        from datahub_joins.usage.dbt_projects import read_project

        if format not in WRITERS:
            raise JoinsError(f"There is no format {format}. Choose from {', '.join(WRITERS)}.")
        if dbt_project and format != "dbt":
            raise JoinsError(f"`dbt_project` goes with the format dbt, not with {format}.")
        with self._findings(dialect, as_names(tables), min_confidence) as findings:
            if not findings.joins:
                self.warn("There is no join to export.")
            if dbt_project:
                project = read_project(Path(dbt_project).expanduser(), findings.tables)
                return dbt_tests(findings, project, self.warn)
            return WRITERS[format](findings)
