"""For MkDocs: puts the README and the examples in the site, so that one set of links serves it and the repository."""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parents[1]
OUTSIDE = ("README.md", "CONTRIBUTING.md", "LICENSE", "examples/*.py", "examples/godot/*.md", "examples/godot/*.png")


def on_files(files: Files, config: MkDocsConfig) -> None:
    for pattern in OUTSIDE:
        for path in ROOT.glob(pattern):
            files.append(File.generated(config, path.relative_to(ROOT).as_posix(), abs_src_path=str(path)))


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """In the site, `docs` and the repository's root are one folder."""
    if page.file.generated_by:
        return re.sub(r'(\]\((?:\.\./)*|src=")docs/', r"\1", markdown)
    return markdown.replace("](../", "](")
