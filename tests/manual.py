"""The manual's examples."""

import re

from localcluster.spec import REPO

PAGES = [REPO / "README.md", *sorted((REPO / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", (REPO / page).read_text(), re.M | re.S)


def with_names(text, names):
    """Puts real things in the place of an example's."""
    return re.sub("|".join(map(re.escape, names)), lambda found: str(names[found[0]]), text)
