"""Nothing that was released has gone or changed, and all that is new gets listed."""

import pytest
from command.driver import Kerntape
from support import tapefile
from surface import answered, declared, listing

_, RELEASED = listing.parse(listing.RELEASED.read_text())
# Older headers of NVTX have no extensions.
OPTIONAL = "[symbols of libkerntape.so] InitializeInjectionNvtxExtension"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return listing.of_build(tmp_path_factory.mktemp("surface"))


def test_nothing_is_gone_or_changed(built):
    gone = "\n".join(line for line in listing.lacking(built, RELEASED) if line != OPTIONAL)
    assert not gone, f"users rely on these, so bring them back:\n{gone}"


def test_what_is_new_is_listed(built):
    new = "\n".join(listing.lacking(RELEASED, built))
    assert not new, f"if users may rely on these for good, run {listing.HOW_TO_ADD}\n{new}"


def test_no_table_escapes_the_listing(tmp_path):
    kerntape = Kerntape(tmp_path)
    for command in answered.commands(kerntape):
        assert f"command {command}" in RELEASED
        if "--format csv" in RELEASED[f"command {command}"]:
            assert RELEASED.get(f"columns of {command}"), "add it to questions() in answered.py"
    empty = [
        f"[{heading}] {item}"
        for heading, items in RELEASED.items()
        for item in items
        if item.endswith("[]") and not any(other.startswith(item + ".") for other in items)
    ]
    assert empty == [], "give questions() in answered.py an input that fills these lists"


def test_every_block_and_column_is_in_a_golden_tape(tmp_path):
    held = {
        (block, column[0])
        for path in answered.GOLDEN.rglob("*.ktape")
        for content in tapefile.contents(path.read_bytes())
        for block, _, columns in tapefile.blocks(content)
        for column in columns
        if any(column[-1])
    }
    missing = [
        f"{block}.{name}"
        for number, block, column, name, _ in declared.tape_columns(tmp_path)
        if (int(number), int(column)) not in held
    ]
    assert missing == ["summary.in_windows"], "add a tape, as tests/golden/README.md says"


@pytest.mark.parametrize(
    ("old", "new", "gone"),
    [
        ("    int64_t sm_mhz;\n", "", "[struct kerntape_card]   0: int64_t sm_mhz"),
        ("uint32_t weight; ", "int32_t weight; ", "uint32_t weight"),
        ("    int64_t tid;\n", "    int64_t pid;\n    int64_t tid;\n", ": int64_t tid"),
        ("} kerntape_block;", "int more; } kerntape_block;", "the end"),
        ("KERNTAPE_READ_LIVE = 4", "KERNTAPE_READ_LIVE = 8", "KERNTAPE_READ_LIVE = 4"),
        ("unsigned how", "int how", "kerntape_reader_open_as(const char *, unsigned)"),
        ("UNKNOWN (-1)", "UNKNOWN 0", "#define KERNTAPE_UNKNOWN (-1)"),
        ("unsigned how", "unsigned ways", None),
        ("} kerntape_card;", "int64_t more; } kerntape_card;", None),
    ],
)
def test_only_a_harmful_change_of_a_header_is_refused(tmp_path, old, new, gone):
    text = (declared.HEADERS / "reader.h").read_text()
    assert text.count(old) == 1
    (header := tmp_path / "reader.h").write_text(text.replace(old, new))
    changed = listing.gather(declared.header_sections(tmp_path, header))
    lost = listing.lacking(changed, {heading: RELEASED[heading] for heading in changed})
    assert any(gone in line for line in lost) if gone else lost == []
