"""What azd starts: `listen` for its own commands such as `azd up`, and otherwise the words after `azd ai eval`."""

import os
import sys

from azeval import __version__


def main() -> None:
    if sys.argv[1:2] not in (["listen"], ["version"]):
        from azeval.reconciler.cli.main import main as run_command
        from azeval.reconciler.core.suggestions import EXTENSION_PROGRAM

        return run_command(EXTENSION_PROGRAM)
    try:
        from azeval.reconciler.azd.service_target import listen
    except ImportError as error:
        sys.exit(f"The extension needs azeval's `azd` extra ({error}). Run `azeval azd install` for the command.")
    if sys.argv[1] == "version":
        return print(f"azeval {__version__}")
    if "AZD_SERVER" not in os.environ:
        sys.exit("Only azd runs `listen`. To deploy the evals, run `azd deploy`.")
    return listen(os.environ["AZD_SERVER"], os.environ.get("AZD_ACCESS_TOKEN", ""))


if __name__ == "__main__":
    main()
