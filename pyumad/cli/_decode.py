"""`pyumad decode`: a capture as ladders or JSON."""

import json
import sys
from collections.abc import Iterable
from typing import BinaryIO

import click

from pyumad._trace import CaptureFile, Step, Transaction, ladder, steps, to_json, transactions
from pyumad.cli._common import Settings, common_options, pass_settings
from pyumad.cli._output import FINDINGS, PARTIAL, complain


@click.command("decode")
@click.argument("path", metavar="FILE")
@click.option("-v", "--verbose", is_flag=True, help="Show every segment and every field.")
@click.option("--check", is_flag=True, help="Exit with 4 if the protocol was violated.")
@common_options()
@pass_settings
def command(settings: Settings, path: str, verbose: bool, check: bool) -> int:
    """Show the MADs in a capture, and mark protocol violations.

    FILE is a pcap or pcapng file from --capture, ibdump or Wireshark, or - for standard input.
    """
    keys = settings.show_keys
    file: BinaryIO
    with click.open_file(path, "rb") as file:  # type: ignore[assignment]
        capture = CaptureFile(file, path)
        if settings.json:
            violations = _show_json(steps(capture, keys=keys), keys)
        else:
            violations = _show_ladders(transactions(capture, keys=keys), verbose, keys)
            mads = capture.packets - capture.skipped - capture.cut_short
            print(f"MADs: {mads}, other packets: {capture.skipped}, violations: {violations}")
    if capture.cut_short:
        complain(
            f"{path}: left out {capture.cut_short} MADs that have less than 256 bytes; "
            "capture with a larger snapshot length"
        )
    if capture.damage:
        complain(f"{path}: {capture.damage}; all before that is shown")
    if capture.cut_short or capture.damage:
        return PARTIAL
    return FINDINGS if check and violations else 0


def _show_json(found: Iterable[Step], keys: bool) -> int:
    violations, separator = 0, "\n"
    sys.stdout.write("[")
    for step in found:
        sys.stdout.write(separator + json.dumps(to_json(step, keys=keys)))
        violations, separator = violations + len(step.violations), ",\n"
    print("\n]")
    return violations


def _show_ladders(found: Iterable[Transaction], verbose: bool, keys: bool) -> int:
    violations, origin = 0, None
    for transaction in found:
        if origin is None:
            origin = transaction.steps[0].packet.time
        lines = ladder(transaction, origin=origin, verbose=verbose, keys=keys)
        sys.stdout.writelines(f"{line}\n" for line in lines)
        print()
        violations += sum(len(step.violations) for step in transaction.steps)
    return violations
