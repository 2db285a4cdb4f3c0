"""A query gives the rows of the same file, changes nothing, and shows no password."""

import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
import traceback
import zipfile
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import shiftkit
from shiftkit import ShiftkitError
from shiftkit.files import database as queries
from shiftkit.files.passwords import without_password

sqlalchemy = pytest.importorskip("sqlalchemy")
SECRET = "s3same-street"


@pytest.fixture(scope="module")
def postgres():
    """The URL of a server of our own, which listens on a socket in its own folder and on no port."""
    pytest.importorskip("psycopg")
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if initdb is None or not hasattr(os, "geteuid"):
        pytest.skip("PostgreSQL is not installed")
    programs = Path(initdb).resolve().parent
    user = "nobody" if os.geteuid() == 0 else None  # The server refuses to run as root.
    with tempfile.TemporaryDirectory(prefix="shiftkit-") as folder:  # pytest's paths are too long for a socket.

        def run(program, *arguments):
            subprocess.run([programs / program, "-D", "data", *arguments], check=True, cwd=folder, user=user)

        Path(folder, "password").write_text(SECRET)
        if user:
            for path in (folder, Path(folder, "password")):
                shutil.chown(path, user)
        run("initdb", "-U", "reader", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "-N")
        run("pg_ctl", "-l", "log", "-o", f"-F -k {folder} -c listen_addresses=''", "-w", "start")
        try:
            yield f"postgresql+psycopg://reader:{SECRET}@/postgres?host={folder}"
        finally:
            run("pg_ctl", "-m", "immediate", "-w", "stop")


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, cli, source):
    """Of a database with the table `people`."""
    url = "sqlite:///people.db" if request.param == "sqlite" else request.getfixturevalue("postgres")
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    with engine.begin() as connection:
        connection.exec_driver_sql("drop table if exists people")
        connection.exec_driver_sql("create table people (age float, sex text, region text, income numeric(9, 2))")
        insert = sqlalchemy.text("insert into people values (:age, :sex, :region, :income)")
        connection.execute(insert, source.to_dict("records"))
    return url


def answer(query, url):
    Path("query.sql").write_text(query)
    return shiftkit.read("query.sql", database=url)


def test_a_query_gives_the_figures_of_the_file(cli, url, monkeypatch):
    Path("all.sql").write_text("-- Don't cut; take all.\nselect * from people where sex not like '%;:x%';\n/* end */")
    estimate = "estimate --moments moments.csv --column income --json"
    expected = json.loads(cli(f"{estimate} source.csv").stdout)["value"]
    assert json.loads(cli(f"{estimate} all.sql --database", url).stdout)["value"] == pytest.approx(expected)
    assert "SHIFTKIT_DATABASE" in cli(f"{estimate} all.sql", ok=False).stderr
    monkeypatch.setenv("SHIFTKIT_DATABASE", url)
    assert len(shiftkit.read("all.sql")) == 400


@pytest.mark.parametrize(
    "query",
    [
        "delete from people",
        "select 1; commit; drop table people",
        "with one as (select 1) delete from people returning age",
        "with gone as (delete from people returning age) select * from gone",
        "select * into copy_of_people from people",
    ],
)
def test_no_query_changes_the_database(url, query):
    with pytest.raises(ShiftkitError):
        answer(query, url)
    assert answer("select count(*) as n from people", url)["n"].iloc[0] == 400


def test_a_function_cannot_change_it_either(cli, postgres):
    with sqlalchemy.create_engine(postgres, poolclass=sqlalchemy.NullPool).begin() as connection:
        connection.exec_driver_sql("create sequence tickets")  # A rollback would not undo its step.
    with pytest.raises(ShiftkitError, match="read-only"):
        answer("select nextval('tickets')", postgres)


def test_a_database_without_read_only_transactions_gets_no_word_that_writes(cli, monkeypatch):
    monkeypatch.setattr(queries, "_READ_ONLY", {})
    assert answer("select 'delete' as \"into\"", "sqlite://").to_dict("list") == {"into": ["delete"]}
    with pytest.raises(ShiftkitError, match="the word delete"):
        answer("with one as (select 1) delete from people", "sqlite://")


def test_the_types_of_postgres(cli, postgres):
    query = """select 2305843009213693953 as id, 1.10 as pay, array[0.5, 1]::float[] as vector,
        date '2024-02-29' as day, '00000000-0000-0000-0000-000000000001'::uuid as key,
        '{"a": 1}'::jsonb as more
        union all select null, null, null, null, null, null"""
    shiftkit.write(answer(query, postgres), "out.jsonl", {})
    first, second = map(json.loads, Path("out.jsonl").read_text().splitlines())
    assert list(first.values()) == [2**61 + 1, 1.1, [0.5, 1], "2024-02-29", f"00000000{'-0000' * 3}-{1:012}", {"a": 1}]
    assert set(second.values()) == {None}


def test_the_password_reaches_no_output(cli, postgres, monkeypatch):
    Path("rows.sql").write_text("select n as age, n % 7 + 0.5 as pay from generate_series(20, 70) as n")
    Path("age.csv").write_text("variable,value\nage,46\n")
    line = "fit rows.sql --moments age.csv --label pay --learner ols -o m.shiftkit --report r.html --json"
    monkeypatch.setattr("sys.argv", ["shiftkit", *line.split(), f"--database={postgres}"])
    shown = cli(line, f"--database={postgres}").output + Path("r.html").read_text()
    with zipfile.ZipFile("m.shiftkit") as model:
        stored = b"".join(map(model.read, model.namelist()))
    assert "rows.sql" in shown
    assert SECRET not in shown
    assert SECRET.encode() not in stored


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("reader:", "reader:x"),
        ("reader:", "reader:x@"),
        ("psycopg", "absent"),
        ("://", ":"),
        ("?", "?sslpassword=s3same&x=1&"),
    ],
)
def test_nor_any_message(cli, postgres, right, wrong):
    with pytest.raises(ShiftkitError) as caught:
        answer("select 1", postgres.replace(right, wrong))
    assert "s3same" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("--database=mysql://me:a@b/c@host/db", "--database=mysql://me:***@host/db"),
        ("postgresql://host/db?user=me&password=a%26b&x=1", "postgresql://host/db?user=me&password=***&x=1"),
        ("sqlite:///shop.db", "sqlite:///shop.db"),
        ("tcp://scheduler:8786", "tcp://scheduler:8786"),
    ],
)
def test_only_the_password_is_hidden(given, shown):
    assert without_password(given) == shown


def test_a_sqlite_file_is_neither_made_nor_replaced(cli):
    with pytest.raises(ShiftkitError, match="no database absent"):
        answer("select 1", "sqlite:///absent")
    with closing(sqlite3.connect("rows")) as connection:
        connection.execute("create table t (a)")
    with pytest.raises(ShiftkitError, match='"a" stands twice'):
        answer("select a, a from t", "sqlite:///rows")
    with pytest.raises(ShiftkitError, match="read as an input"):
        shiftkit.write(pd.DataFrame({"b": [1]}), "rows", {})
    assert not Path("absent").exists()
