"""Submits through the application's own PostgreSQL connection, and so in its transaction."""

import contextlib
import importlib
import json
import re
from typing import Any

from .errors import Error
from .values import Map

# Text goes both ways, since each driver has its own idea of jsonb.  Unlike submit_or_raise, this
# function leaves the transaction usable after a refusal.
SUBMIT = "SELECT drover.submit({}::text::jsonb)::text AS answer"


def submit(conn: Any, spec: Map) -> int:
    if hasattr(conn, "__aenter__") or hasattr(conn, "fetchrow"):
        raise TypeError("conn is async; use `await task.asubmit(params, conn=conn)`")
    if hasattr(conn, "get_bind"):  # SQLAlchemy's Session
        conn = conn.connection()
    if hasattr(conn, "exec_driver_sql"):  # and its Connection
        query = importlib.import_module("sqlalchemy").text(SUBMIT.format("(:spec)"))
        return job_id(conn.execute(query, {"spec": encode(spec)}).one())
    check_driver(conn)
    with contextlib.closing(conn.cursor()) as cursor:
        cursor.execute(SUBMIT.format("%s"), [encode(spec)])
        return job_id(cursor.fetchone())


async def asubmit(conn: Any, spec: Map) -> int:
    if hasattr(conn, "run_sync"):  # SQLAlchemy's AsyncSession and AsyncConnection
        return int(await conn.run_sync(submit, spec))
    if hasattr(conn, "fetchrow"):  # asyncpg
        return job_id(await conn.fetchrow(SUBMIT.format("$1"), encode(spec)))
    if not hasattr(conn, "__aenter__"):
        raise TypeError(f"a {type(conn).__name__} is not an async connection; use submit()")
    cursor = await conn.execute(SUBMIT.format("%s"), [encode(spec)])
    return job_id(await cursor.fetchone())


def check_driver(conn: Any) -> None:
    kind = f"{type(conn).__module__}.{type(conn).__name__}"
    if (not hasattr(conn, "cursor") or kind.startswith("sqlite3.")
            or getattr(conn, "vendor", "postgresql") != "postgresql"):
        raise TypeError(f"conn, a {kind}, is no connection to PostgreSQL; leave it out, and submit "
                        "after the commit")


def encode(spec: Map) -> str:
    """PostgreSQL would abort the caller's whole transaction over the characters refused here."""
    text = json.dumps(spec, allow_nan=False)
    # Escaped backslashes and whole surrogate pairs are harmless.
    rest = re.sub(r"\\\\|\\ud[89ab]..\\ud[c-f]..", " ", text)
    if re.search(r"\\u(0000|d[89a-f])", rest):
        raise Error("invalid", "the job holds a NUL or a lone surrogate, which jsonb cannot; "
                               "remove it, or use base64")
    return text


def job_id(row: Any) -> int:
    answer = json.loads(row["answer"] if isinstance(row, dict) else row[0])
    if error := answer.get("error"):
        raise Error(error["code"], error["message"])
    return int(answer["id"])
