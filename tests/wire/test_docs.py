import doctest
from pathlib import Path

from pyumad import wire

PAGE = Path(__file__).parents[2] / "docs/records.md"


def test_the_examples_print_what_the_page_says():
    failed, attempted = doctest.testfile(str(PAGE), module_relative=False, encoding="utf-8")
    assert (failed, attempted > 10) == (0, True)


def test_every_public_name_is_listed():
    listed = PAGE.read_text(encoding="utf-8").partition("## What is public")[2]
    assert [name for name in wire.__all__ if f"`{name}`" not in listed] == []
