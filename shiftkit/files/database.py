"""The rows that a database gives for the query in a .sql file, through SQLAlchemy."""

import os
import re
from pathlib import Path
from typing import Any

import pyarrow as pa

from shiftkit.base.errors import ShiftkitError, flag
from shiftkit.data.tables import BLOCK_ROWS
from shiftkit.files.inputs import note_input
from shiftkit.files.passwords import has_unescaped_password, scrubbed, without_password
from shiftkit.files.typed import check_distinct, column_from

VARIABLE = "SHIFTKIT_DATABASE"
_COMMENT_OR_QUOTE = re.compile(
    r"""--[^\r\n]* | /\*.*?\*/ | \b[eE]'(?:[^'\\]|\\.|'')*' | '[^']*' | "[^"]*" | `[^`]*` | (\$\w*\$).*?\1""",
    re.DOTALL | re.VERBOSE,
)
_QUERY = re.compile(r"(?i)[\s(]*(?:select|with|values|table|from)\b")
_READ_ONLY = {
    "sqlite": "PRAGMA query_only = ON",
    "postgresql": "SET TRANSACTION READ ONLY",
    "oracle": "SET TRANSACTION READ ONLY",
    "mysql": "START TRANSACTION READ ONLY",
    "mariadb": "START TRANSACTION READ ONLY",
}
"""The statement after which the database itself refuses any change."""
_CHANGES = re.compile(r"(?i)\b(?:insert|update|delete|merge|into|drop|alter|create|truncate|exec|execute|commit)\b")


def query_rows(text: str, path: Path, database: str | None) -> pa.Table:
    """Run the one query in `text`, in a transaction that is read-only and is rolled back."""
    url = database or os.environ.get(VARIABLE)
    if not url:
        raise ShiftkitError(f"{path} is a query. Name its database with {flag('database')}, or in {VARIABLE}.")
    query = _one_query(text, path)
    engine = _engine(url)
    try:
        if engine.dialect.name not in _READ_ONLY:
            _refuse_changes(query, path)
        names, columns = _fetched(engine, query)
    except ShiftkitError:
        raise
    except Exception as error:  # Drivers raise what they like. No error is chained, as any may quote the URL.
        cause = " ".join(scrubbed(str(getattr(error, "orig", None) or error), url).split())
        raise ShiftkitError(f"Cannot run {path} on {without_password(url)}: {cause}") from None
    finally:
        engine.dispose()
    check_distinct(names, f"the result of {path}")
    return pa.table([column_from(values) for values in columns], names)


def _code_of(text: str) -> str:
    """SQL with its comments and quoted text blanked, and all else in its place."""

    def blanked(found: re.Match[str]) -> str:
        is_comment = found[0].startswith(("--", "/*"))
        return (" " if is_comment else "_") * len(found[0])

    return _COMMENT_OR_QUOTE.sub(blanked, text)


def _one_query(text: str, path: Path) -> str:
    """Without its closing semicolon. A second statement could end the transaction that keeps the first harmless."""
    code = _code_of(text)
    first, _, others = code.partition(";")
    if others.replace(";", "").strip():
        raise ShiftkitError(f"{path} has several statements. Keep one query; WITH can name its steps.")
    if not _QUERY.match(first):
        raise ShiftkitError(f"{path} must hold a query that starts with SELECT or WITH. shiftkit changes no database.")
    return text[: len(first)]


def _refuse_changes(query: str, path: Path) -> None:
    """For a database that has no read-only transaction, and perhaps none at all."""
    found = _CHANGES.search(_code_of(query))
    if found:
        raise ShiftkitError(
            f"{path} has the word {found[0]}, and so might change the database. If that is a name, put it in quotes."
        )


def _engine(url: str) -> Any:
    try:
        import sqlalchemy
    except ImportError as error:
        raise ShiftkitError('A query needs the sql extra: pip install ".[sql]".') from error
    if has_unescaped_password(url):
        raise ShiftkitError("The database's URL has an @ too many. Write the one in a password or an option as %40.")
    try:
        parsed = sqlalchemy.make_url(url)
    except (sqlalchemy.exc.ArgumentError, ValueError):  # What is no URL may have a password anywhere.
        raise ShiftkitError(
            "The database must be a URL, such as postgresql://user:password@host/name or sqlite:///file.db."
        ) from None
    if parsed.drivername == "postgres":  # As PostgreSQL's own tools and many hosts spell it.
        parsed = parsed.set(drivername="postgresql")
    if parsed.get_backend_name() == "sqlite" and parsed.database not in (None, "", ":memory:"):
        _note_file(Path(str(parsed.database).removeprefix("file:")))
    try:
        return sqlalchemy.create_engine(parsed, poolclass=sqlalchemy.NullPool)
    except (ImportError, ValueError, TypeError, sqlalchemy.exc.SQLAlchemyError) as error:
        raise ShiftkitError(
            f"Cannot open {without_password(url)}: {scrubbed(str(error), url)}. Install its driver, and name that in "
            "the URL, as in postgresql+psycopg://."
        ) from None


def _note_file(file: Path) -> None:
    if not file.is_file():  # SQLite would make an empty one.
        raise ShiftkitError(f"There is no database {file}. An absolute path comes after four slashes: sqlite:////.")
    note_input(file)


def _fetched(engine: Any, query: str) -> tuple[list[str], list[list[Any]]]:
    """The names and the values of the columns. Closing the connection rolls its transaction back."""
    with engine.connect() as connection:
        if engine.dialect.name in _READ_ONLY:
            connection.exec_driver_sql(_READ_ONLY[engine.dialect.name])
        # Without parameters, % and : mean what they mean in SQL.
        options = {"no_parameters": True, "stream_results": True}
        with connection.exec_driver_sql(query, execution_options=options) as result:
            names = [str(name) for name in result.keys()]  # noqa: SIM118  # Iterating a result gives its rows.
            columns: list[list[Any]] = [[] for _ in names]
            for rows in result.partitions(BLOCK_ROWS):
                for column, values in zip(columns, zip(*rows, strict=True), strict=True):
                    column.extend(values)
    return names, columns
