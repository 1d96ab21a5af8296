"""What the libraries export, and what the headers declare."""

import re
import subprocess
from pathlib import Path

from command.driver import BUILD

ROOT = Path(__file__).parents[2]
HEADERS = ROOT / "include/kerntape"
# Arrays of these are handed out, or a probe is compiled against them.
NEVER_GROW = ("kerntape_block", "kerntape_blocks_entry", "kerntape_blocks_order")
WORDED = ("kind", "timing", "memory", "progress")


def output(*command, feed=None):
    words = list(map(str, command))
    return subprocess.run(words, input=feed, stdout=subprocess.PIPE, text=True, check=True).stdout


def printed_by(scratch, opening, statements, *more):
    """The lines that these statements print."""
    source = f"{opening}\n#include <stddef.h>\n#include <stdio.h>\nint main(void) {{{statements}}}"
    program = scratch / "probe"
    output(
        "cc", f"-I{ROOT}/include", f"-I{ROOT}/src", "-o", program, *more, "-xc", "-", feed=source
    )
    return output(program).splitlines()


def symbols(library):
    path = BUILD / "lib" / library
    lines = [line.split() for line in output("nm", "-D", "--defined-only", path).splitlines()]
    names = [name for _, kind, name in lines if kind != "A" and not re.search("(a|ub|t)san", name)]
    return re.findall(r"soname: \[(.*)\]", output("readelf", "-d", path)), sorted(names)


def own_text(header):
    """Preprocessed, without what it includes."""
    kept, own = [], False
    for line in output("cc", "-E", "-xc", header).splitlines():
        if marker := re.match(r'# \d+ "(.*)"', line):
            own = marker[1] == str(header)
        elif own and not line.startswith("#"):
            kept.append(line)
    return " ".join(re.sub(r"__attribute__\(\(.*?\)\)\)?", "", " ".join(kept)).split())


def spelt(declaration):
    return re.sub(r"\b_Bool\b", "bool", declaration.strip())


def functions(text):
    """Their types, without the names of the parameters."""
    found = set()
    for result, name, parameters in re.findall(r"([\w *]+?)\b(kerntape_\w+)\(([^()]*)\) ?;", text):
        types = [
            re.sub(r"(?<=[ *])\w+$", "", each.strip()).strip() for each in parameters.split(",")
        ]
        found.add(spelt(f"{result.replace('static inline', '')}{name}({', '.join(types)})"))
    return sorted(found)


def macros(header):
    """With their values, but for the guards and the headers' own helpers."""
    lines = output("cc", "-E", "-dM", "-xc", header).splitlines()
    found = [line.strip() for line in lines if line.startswith("#define KERNTAPE_")]
    return sorted(
        re.sub(r"(?<=\w\(\)) .*", "", line) for line in found if not line.endswith(("_H", "_CUH"))
    )


def header_sections(scratch, header):
    text = own_text(header)
    yield f"header {header.name}", macros(header) + functions(text)
    statements = ""
    for keyword, tag, body in re.findall(r"\b(struct|enum) (\w*) ?\{(.*?)\}", text):
        statements += f'puts("[{keyword} {tag or f"in {header.name}"}");'
        if keyword == "enum":
            word = tag.removeprefix("kerntape_")
            for name in re.findall(r"(?:^|,) ?(\w+)", body):
                statements += f'printf("{name} = %d", {name});'
                if word in WORDED:
                    statements += f'printf(", printed as %s", kerntape_{word}_name({name}));'
                statements += 'puts("");'
            continue
        for field in map(spelt, body.split(";")[:-1]):
            name = re.search(r"(\w+)(\[\d+\])?$", field)[1]
            statements += f'printf("%3zu: {field}\\n", offsetof(struct {tag}, {name}));'
        if tag in NEVER_GROW:
            statements += f'printf("%3zu: the end, aligned to %zu\\n", sizeof(struct {tag}),'
            statements += f"_Alignof(struct {tag}));"
    opening = f'#include "{header}"'
    sections = []
    for line in printed_by(scratch, opening, statements, ROOT / "src/tape/words.c", "-ldl"):
        if line.startswith("["):
            sections.append((line[1:], []))
        else:
            sections[-1][1].append(line)
    yield from sections


def tape_columns(scratch):
    """The block's id and name, and the column's id, name and encoding, from src/tape/schema.h."""
    opening = """#include "tape/schema.h"
#define COLUMN(row, id, name, encoding, scale) puts(row " " #id " " #name " " #encoding);
#define BLOCK(id, NAME, name) KT_##NAME##_COLUMNS(COLUMN, #id " " #name)"""
    return [line.split() for line in printed_by(scratch, opening, "KT_BLOCKS(BLOCK)")]


def sections(scratch):
    for library in ("libkerntape.so", "libkerntape_reader.so"):
        sonames, names = symbols(library)
        yield f"symbols of {library}", [f"soname {name}" for name in sonames] + names
    for header in sorted(HEADERS.iterdir()):
        yield from header_sections(scratch, header)
    for number, block, column, name, encoding in tape_columns(scratch):
        yield f"tape block {number}, {block}", [f"{column} {name} {encoding.lower()}"]
