"""`python -m pyumad`."""

from pyumad.cli import main

main()
