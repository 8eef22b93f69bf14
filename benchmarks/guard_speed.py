"""The guard beside idempotent-tools, on SQLite: `nox -s guard_bench`."""

import itertools
import json
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from bench import missed, show
from idempotent_tools import SQLiteBackend, idempotent

from resume_conform.guard import once
from resume_conform.guard.identity import operation_key

CALLS = 1000


def refund(order: int, amount: int) -> dict:
    return {"id": f"re_{order}", "amount": amount}


def filled(path, size):
    """A guarded function with that many finished operations, copied from one real record."""
    guarded = once(identity="order", store=path)(refund)
    guarded(0, 5)
    with closing(sqlite3.connect(path)) as db, db:
        (text,) = db.execute("SELECT record FROM resume_conform_guard WHERE key > 'o'").fetchone()
        model = json.loads(text)

        def row(order):
            id = operation_key("refund", {"order": order})
            own = {"identity": {"order": order}, "arguments": {"order": order, "amount": 5}}
            return f"operation:{id}", json.dumps(model | own | {"id": id})

        db.executemany("INSERT INTO resume_conform_guard VALUES (?, ?)", map(row, range(1, size)))
    return guarded


def medians(functions, orders):
    """In milliseconds. The functions take turns, so that a slow moment falls on them all."""
    times = {name: [] for name in functions}
    for number, (name, function) in itertools.product(range(CALLS), functions.items()):
        order, start = orders(name, number), time.perf_counter()
        function(order, 5)
        times[name].append(time.perf_counter() - start)
    return {name: 1000 * statistics.median(spans) for name, spans in times.items()}


def main(folder):
    sizes = (1_000, 1_000_000)
    functions = {size: filled(folder / f"{size}.db", size) for size in sizes}
    functions["other"] = idempotent(backend=SQLiteBackend(folder / "other.db"))(refund)
    first = medians(functions, lambda _, number: -1 - number)
    replay = medians(functions, lambda name, n: n * (name // CALLS) if name in sizes else -1 - n)
    show("idempotent-tools: first call", f"{first['other']:.3f} ms")
    show("idempotent-tools: replay", f"{replay['other']:.3f} ms")
    for size in sizes:
        met = first[size] <= first["other"]
        show(f"guard, {size:,} stored: first call", f"{first[size]:.3f} ms", met, "no slower")
        met = replay[size] < 0.2
        show(f"guard, {size:,} stored: replay", f"{replay[size]:.3f} ms", met, "0.2 ms")
    for name, figures in (("first call", first), ("replay", replay)):
        growth = figures[sizes[1]] / figures[sizes[0]]
        show(f"guard: growth of a {name}", f"{growth:.2f} times", growth < 1.5, "flat")


if __name__ == "__main__":
    # Not the temporary folder, which may be in memory and make every sync free.
    with tempfile.TemporaryDirectory(dir=".") as scratch:
        main(Path(scratch).resolve())
    sys.exit(f"Missed: {'; '.join(missed)}" if missed else 0)
