"""Search for the witnesses that the catalogue lacks, and add them. `make witnesses` runs this.

python -m opgrid.search.requirements SUITE [BUILTIN ...] [--patience ROUNDS] [--log FILE]
"""

import argparse
from pathlib import Path

from .extending import extend

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path, help="the default suite, whose cases lend their forms")
    parser.add_argument("builtins", nargs="*")
    parser.add_argument("--patience", type=int, default=12, help="rounds without a gain")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--log", type=Path, help="for the candidates that LiteRT did not pass")
    extend(**vars(parser.parse_args()))
