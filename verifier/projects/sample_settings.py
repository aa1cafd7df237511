"""The settings files that a developer is meant to copy from a sample, such as `.env.example`."""

import posixpath
import re

from verifier.languages.files import Files
from verifier.projects.layout import is_aside

_MARK = re.compile(r"[._-](example|sample|template|dist)(?=\.|$)|^(example|sample)(?=\.env$)")
_SETTINGS = re.compile(r"\.env(\.test)?|\w*(settings|config)\w*\.\w+")
_MAX_SAMPLES = 5


def sample_settings(files: Files) -> dict[str, str]:
    """From each settings file that the project lacks to its sample."""
    found: dict[str, str] = {}
    for sample in files.names:
        folder, name = posixpath.split(sample)
        plain = re.sub(r"^env$", ".env", _MARK.sub("", name))
        is_near = sample.count("/") <= 2 and not is_aside(sample) and not folder.startswith(".")
        if (
            is_near
            and _SETTINGS.fullmatch(plain)
            and (path := posixpath.join(folder, plain)) not in files
        ):
            found.setdefault(path, sample)
    return dict(sorted(found.items(), key=lambda each: each[0].count("/"))[:_MAX_SAMPLES])
