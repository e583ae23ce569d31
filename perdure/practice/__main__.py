"""Serve the practice agent on loopback until interrupted."""

import signal
from argparse import ArgumentParser
from contextlib import suppress

from perdure.practice.server import practice_agent


def main() -> None:
    parser = ArgumentParser(prog="python -m perdure.practice", description=__doc__)
    parser.add_argument("port", nargs="?", type=int, default=0, help="a free one by default")
    port = parser.parse_args().port
    try:
        with suppress(KeyboardInterrupt), practice_agent(port) as url:
            print(url, flush=True)
            signal.pause()
    except (OSError, OverflowError) as error:
        parser.error(f"cannot listen on port {port}: {error}")


if __name__ == "__main__":
    main()
