from collections import Counter
from pathlib import Path

import datahub_joins

PACKAGE = Path(datahub_joins.__file__).parent


def test_no_two_modules_share_a_name():
    """A command's module is named as the command is, so those are left out."""
    modules = [
        path for path in PACKAGE.rglob("[a-z]*.py") if "commands" not in path.relative_to(PACKAGE).parts
    ]
    assert len(modules) > 100
    assert [name for name, uses in Counter(path.name for path in modules).items() if uses > 1] == []
