"""The rows of a Parquet file, a few at a time, with their values as the JSON reader gives them."""

import glob
from collections.abc import Iterator
from json import JSONDecodeError
from pathlib import Path

from canvas_core.errors import InputError
from canvas_core.files import limits
from canvas_core.files.json_values import DECODER
from canvas_core.files.lines import Line
from canvas_core.progress import check_wanted

_ROWS_AT_ONCE = 256
_ROWS = "SELECT to_json(struct_pack(*COLUMNS(*))) FROM read_parquet(?, hive_partitioning=false)"


def parquet_lines(path: Path, *, limited: bool = False) -> Iterator[Line]:
    """`limited` is for a caller that keeps every row, since a small file can unpack to any size."""
    import duckdb

    size = 0
    try:
        path.open("rb").close()
        with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as database:
            # DuckDB takes a name for a pattern or an address.
            database.execute(_ROWS, [glob.escape(str(path.absolute()))])
            rows = (row for batch in iter(lambda: database.fetchmany(_ROWS_AT_ONCE), []) for (row,) in batch)
            for number, row in enumerate(rows, start=1):
                check_wanted()
                if limited:
                    limits.check_size(size := size + len(row), "unpacked, it has at least")
                    if number > limits.MAX_ROWS:
                        raise limits.too_many("rows", limits.MAX_ROWS)
                yield Line(f"row {number}", DECODER.decode(row))
    except OSError as error:
        raise InputError(f"{error.strerror or error}.") from None
    except (duckdb.Error, JSONDecodeError, UnicodeError):
        raise InputError("it is cut off, or is not a Parquet file. Export it again.") from None
