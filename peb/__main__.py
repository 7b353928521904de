"""`python -m peb` is the `peb` command."""

from peb.cli import main

raise SystemExit(main())
