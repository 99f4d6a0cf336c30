"""`python -m memkit`."""

from .cli import main

main()
