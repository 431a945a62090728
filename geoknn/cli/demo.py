"""``geoknn demo``."""

from argparse import Namespace

from geoknn.cli.report import Report, say
from geoknn.maps.demo import write_demo


def run(args: Namespace, report: Report) -> None:
    """Draw the example maps."""
    with report.step():
        index = write_demo(args.out, args.full, say)
    report.show(f"Open {index} in a browser.")
