"""The `slurmc` program."""

import gc

from slurmc.cli.main import main


def run() -> None:
    gc.set_threshold(100_000)  # starting up makes many objects and little garbage
    try:
        main(prog_name="slurmc")
    finally:
        gc.freeze()  # or Python would walk them all once more on its way out


if __name__ == "__main__":
    run()
