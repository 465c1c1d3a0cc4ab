"""Run the command line as ``python -m clockbook``."""

from clockbook.cli import main

raise SystemExit(main())
