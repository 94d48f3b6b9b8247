"""The command line."""

import sys

from reelmill.errors import MachineError, StorageSettingsError, UserError
from reelmill.utils.interrupts import stopping_on_signals
from reelmill.utils.tuning import tune_own_process


def main() -> None:
    with stopping_on_signals():
        tune_own_process()
        # Only now, so that Ctrl-C is quiet from the first moment on.
        from reelmill.cli.app import app

        # A file's name may be anything.
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)  # type: ignore[union-attr]
        try:
            app()
        except UserError as error:
            print(error, file=sys.stderr)
            sys.exit(1 if isinstance(error, MachineError) and not isinstance(error, StorageSettingsError) else 2)
