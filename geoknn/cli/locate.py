"""``geoknn locate``."""

from argparse import Namespace

from geoknn.addresses.locating import locate_sources
from geoknn.cli.inputs import input_paths, reading_options
from geoknn.cli.report import Report, counted, say, wrote
from geoknn.export.streaming import ColumnJob, extend
from geoknn.io.outputs import check_outputs
from geoknn.io.paths import TABLE_EXTENSIONS
from geoknn.io.reading import Source


def run(args: Namespace, report: Report) -> None:
    """Write the addresses as they were typed, with their places."""
    check_outputs([(args.output, TABLE_EXTENSIONS)], [path for path, _ in input_paths(args)])
    addresses = Source(args.file, **reading_options(args, None))
    register = Source(args.register, **reading_options(args, "register"), role="register")
    with report.step():
        (located,) = locate_sources([addresses], register, args.on, args.words)
        rows, _ = extend(located, args.output, ColumnJob(lambda places: places[[]]))
    placed = rows - located.storage.whole()["longitude"].null_count
    say(wrote(args.output, f"{counted(rows, 'row')}, of which {placed:,} have a place,"))
