"""Runs' ledgers. The names of a part are kept once, so an entry takes about 30 bytes."""

from collections.abc import Collection, Mapping, Sequence
from sqlite3 import Connection

from loopsight.stores.ledger import MONEY, LedgerRow
from loopsight.stores.sqlite.database import AMONG, listed

LEDGER_JOIN = (
    "CROSS JOIN ledger_rows ON sort_key = place CROSS JOIN ledger_parts ON ledger_parts.id = part"
)
LEDGER_SUMS = {
    "tokens": "total(ledger_rows.tokens)",
    **{f"{name}_nanousd": f"total({name})" for name in MONEY},
    **{f"{name}_known": f"count({name})" for name in MONEY},
}


def insert_ledgers(connection: Connection, ledgers: Mapping[int, Sequence[LedgerRow]]) -> None:
    """By the runs' sort keys."""
    parts = {row.part for ledger in ledgers.values() for row in ledger}
    ids = {part: _part_id(connection, part) for part in parts}
    connection.executemany(
        "INSERT INTO ledger_rows VALUES (?, ?, ?, ?, ?, ?, ?)",
        [
            (sort_key, position, ids[row[:4]], *row[4:])
            for sort_key, ledger in ledgers.items()
            for position, row in enumerate(ledger)
        ],
    )


def remove_ledgers(connection: Connection, sort_keys: Collection[int]) -> None:
    connection.execute(f"DELETE FROM ledger_rows WHERE sort_key {AMONG}", [listed(sort_keys)])


def remove_unused_parts(connection: Connection) -> None:
    connection.execute(
        "DELETE FROM ledger_parts WHERE id NOT IN (SELECT DISTINCT part FROM ledger_rows)"
    )


def _part_id(connection: Connection, part: tuple[str, ...]) -> int:
    find = "SELECT id FROM ledger_parts WHERE (part_agent, model, source, name) = (?, ?, ?, ?)"
    insert = "INSERT INTO ledger_parts VALUES (NULL, ?, ?, ?, ?) RETURNING id"
    [(part_id,)] = connection.execute(find, part).fetchall() or connection.execute(insert, part)
    return int(part_id)
