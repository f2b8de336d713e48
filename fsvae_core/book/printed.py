"""The numbers of the two papers, as printed there. Nothing in this table was measured by this project."""

from pathlib import Path

import pandas as pd

from fsvae_core.errors import InputError


def printed(table: str) -> pd.DataFrame:
    """One printed table, a row a cell: work, table, row, column, value, significant.

    ``significant`` is true where the paper stars the cell. Cells that it leaves empty have no row.
    """
    cells = pd.read_csv(Path(__file__).with_name("printed.csv"), dtype={"row": str, "column": str})
    if table not in set(cells["table"]):
        raise InputError(
            f"No printed table is called {table!r}. Use one of {', '.join(cells['table'].unique())}."
        )
    cells["significant"] = cells["significant"].eq(True)
    return cells[cells["table"] == table].reset_index(drop=True)
