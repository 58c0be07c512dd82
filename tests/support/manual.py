"""The examples in the README and the other pages of the manual."""

from markdown_it import MarkdownIt

from tests.support import ROOT

PAGES = [
    str(page.relative_to(ROOT))
    for pattern in ("*.md", "docs/*.md", "examples/*/README.md")
    for page in sorted(ROOT.glob(pattern))
]


def blocks(page: str) -> list[tuple[str, str]]:
    """Each example's language and text. A `text` block only shows something, and is left out."""
    tokens = MarkdownIt().parse((ROOT / page).read_text())
    return [(it.info, it.content) for it in tokens if it.type == "fence" and it.info != "text"]


def examples(page: str, language: str) -> list[str]:
    return [text for its_language, text in blocks(page) if its_language == language]


def commands(script: str) -> list[str]:
    """The commands of a shell example. An indented line goes on with the one before."""
    found: list[str] = []
    for line in script.splitlines():
        if line.startswith(" "):
            found[-1] += f"\n{line}"
        elif line and not line.startswith("#"):
            found.append(line)
    return found
