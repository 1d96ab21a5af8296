"""Adds what is new in the build to released.txt. It never takes a line out.

PYTHONPATH=tests .deps/venv/bin/python -m surface.listing
"""

import os
import tempfile
from pathlib import Path

from command.driver import Kerntape
from surface import answered, declared

RELEASED = Path(__file__).with_name("released.txt")
HOW_TO_ADD = __doc__.splitlines()[-1]


def gather(sections):
    """Each heading with its items, once and in order."""
    listing = {}
    for heading, items in sections:
        listing.setdefault(heading, {}).update(dict.fromkeys(items))
    return listing


def of_build(scratch):
    kerntape = Kerntape(scratch)
    # A sanitised command would refuse to start behind the recorder, as doctor's child does.
    kerntape.env["ASAN_OPTIONS"] = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    return gather([*declared.sections(scratch), *answered.sections(kerntape)])


def parse(text):
    """Returns the opening comment too."""
    opening, *parts = text.split("\n\n[")
    sections = (part.rstrip("\n").split("\n") for part in parts)
    return opening, gather((heading[:-1], items) for heading, *items in sections)


def as_text(opening, listing):
    parts = ("\n".join([f"[{heading}]", *items]) for heading, items in listing.items())
    return "\n\n".join([opening, *parts]) + "\n"


def lacking(listing, wanted):
    return [
        f"[{heading}] {item}"
        for heading, items in wanted.items()
        for item in items
        if item not in listing.get(heading, ())
    ]


def main():
    opening, released = parse(RELEASED.read_text())
    with tempfile.TemporaryDirectory() as scratch:
        built = of_build(Path(scratch))
    print(f"adding {len(lacking(released, built))} lines to {RELEASED}")
    RELEASED.write_text(as_text(opening, gather([*released.items(), *built.items()])))


if __name__ == "__main__":
    main()
