"""`python -m regress`."""

from regress.cli.main import main

main()
