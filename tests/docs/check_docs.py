"""Checks the manual's links and options: check_docs.py PATH_OF_THE_COMMAND"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])

CODE_BLOCK = re.compile(r"^```.*?^```|^    [^\n]*", re.MULTILINE | re.DOTALL)
CODE_SPAN = re.compile(r"`([^`]+)`")
LINK = re.compile(r'(?:\]\(|src=")([^)"]+)')
OPTION = re.compile(r"(?<![\w-])--[a-zA-Z][\w-]*")
# A table of another program's options has that program's name over its first column.
FOREIGN_TABLE = re.compile(r"^\| `trtexec` \|.*\n(?:\|.*\n)+", re.MULTILINE)
BENCH_OPTIONS = {
    option
    for script in ROOT.glob("bench/*.py")
    for option in re.findall(r'"(--[\w-]+)"', script.read_text(encoding="utf-8"))
}

Options = dict[str, set[str]]


def prose(page: Path) -> str:
    return CODE_BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page: Path) -> set[str]:
    """The anchors that GitHub makes from the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page: Path) -> Iterator[tuple[Path, str]]:
    """The files and anchors in the repository that the page links to."""
    for link in LINK.findall(CODE_SPAN.sub("code", prose(page))):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def broken_links(page: Path) -> Iterator[str]:
    for target, anchor in links(page):
        if not target.exists():
            yield f"there is no file {target}"
        elif anchor and anchor not in anchors(target):
            yield f"{target.name} has no heading for #{anchor}"


def read_options(command: str) -> Options:
    """Each subcommand's options, by the words that start the subcommand."""

    def show_help(*words: str) -> str:
        return subprocess.check_output([command, *words, "--help"], text=True)

    overview = show_help()
    return {
        f"framejet {name}": set(OPTION.findall(overview + show_help(name)))
        for name in re.findall(r"^  ([a-z]+)  ", overview, re.MULTILINE)
    }


def unknown_options(page: Path, options: Options) -> Iterator[str]:
    ours = FOREIGN_TABLE.sub(lambda table: re.sub(r"(?m)^\|[^|]*", "", table[0]), prose(page))
    spans = CODE_SPAN.findall(ours)
    for span in spans:
        if span.startswith("--"):
            for option in set(OPTION.findall(span)).difference(BENCH_OPTIONS, *options.values()):
                yield f"nothing takes {option}"

    blocks = CODE_BLOCK.findall(page.read_text(encoding="utf-8"))
    for line in spans + "\n".join(blocks).replace("\\\n", " ").splitlines():
        for start, known in options.items():
            arguments = line.partition(f"{start} ")[2]
            for option in set(OPTION.findall(arguments)) - known:
                yield f"{start} does not take {option}"


def omissions(options: Options) -> Iterator[str]:
    listed = {target for target, _ in links(ROOT / "README.md")}
    for page in set(ROOT.glob("docs/**/*.md")) - listed:
        yield f"README.md does not link to {page.relative_to(ROOT)}"

    named = {option for page in PAGES for option in OPTION.findall(page.read_text("utf-8"))}
    for start, known in options.items():
        for option in known - named:
            yield f"no page names {option} of {start}"


def main(command: str) -> int:
    options = read_options(command)
    faults = list(omissions(options))
    for page in PAGES:
        for fault in (*broken_links(page), *unknown_options(page, options)):
            faults.append(f"{page.relative_to(ROOT)}: {fault}")
    print("\n".join(sorted(faults)) or f"{len(PAGES)} pages hold")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
