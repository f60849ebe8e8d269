"""The ``unbraid`` command. It imports neither NumPy nor scikit-learn, so it starts quickly."""

import signal
import sys

from . import _core


def main() -> None:
    # Python's own handler would only take note of Ctrl-C, and let the work go on.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_core.run(sys.argv))


if __name__ == "__main__":
    main()
