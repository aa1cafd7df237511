"""Published releases, checked against a hash. None of their code runs here.

Sdists are fetched directly, because `pip download` runs a package's build backend before anyone
can check the hash.
"""

import hashlib
import html
import io
import json
import os
import re
import subprocess
import sys
import tarfile
import tempfile
import urllib.parse
import urllib.request
from pathlib import Path, PurePosixPath

from app.errors import ExplainedError
from app.local.records import write_whole
from sandbox.checkpoint import EXECUTABLE, REGULAR, File


class BadRelease(ExplainedError):
    """A release cannot be fetched, or is not what the case says."""


def release_files(
    package: str, version: str, sha256: str, cache: Path, *, npm: bool = False
) -> dict[str, File]:
    cached = cache / f"{package.replace('/', '-')}-{version}.{'tgz' if npm else 'tar.gz'}"
    if cached.is_file() and hashlib.sha256(data := cached.read_bytes()).hexdigest() == sha256:
        return _unpack(data)
    try:
        data = _npm_pack(package, version) if npm else _download(package, version)
    except OSError as error:
        raise BadRelease(f"Cannot download {package} {version}: {error}") from error
    if (actual := hashlib.sha256(data).hexdigest()) != sha256:
        raise BadRelease(f"The sha256 of {package} {version} is {actual}, not {sha256}.")
    cache.mkdir(parents=True, exist_ok=True)
    write_whole(cached, data)
    return _unpack(data)


def _index_url() -> str:
    """Ask pip which index it uses: its help text shows the effective setting."""
    if url := os.environ.get("PIP_INDEX_URL"):
        return url
    env = {**os.environ, "COLUMNS": "1000"}
    for pip in ([sys.executable, "-m", "pip"], ["pip3"], ["pip"]):
        try:
            done = subprocess.run(
                [*pip, "download", "--help"], capture_output=True, text=True, env=env, check=False
            )
        except OSError:
            continue
        if match := re.search(r"--index-url <url>.*?\(default\s+(\S+?)\)", done.stdout, re.DOTALL):
            return match[1]
    raise BadRelease("Cannot tell which package index to use: install pip, or set PIP_INDEX_URL.")


def _download(package: str, version: str) -> bytes:
    """Find the release's sdist on the package's index page (PEP 503 or 691) and fetch it."""
    name = re.sub(r"[-_.]+", "-", package).lower()
    request = urllib.request.Request(
        f"{_index_url().rstrip('/')}/{name}/",
        headers={"Accept": "application/vnd.pypi.simple.v1+json, text/html;q=0.1"},
    )
    with urllib.request.urlopen(request, timeout=60) as response:
        page_url, page = response.url, response.read().decode()
    if page.lstrip().startswith("{"):
        links = [entry["url"] for entry in json.loads(page)["files"]]
    else:
        links = [html.unescape(link) for link in re.findall(r"href=[\"']([^\"']+)", page)]
    for link in links:
        if urllib.parse.urlsplit(link).path.endswith(f"-{version}.tar.gz"):
            with urllib.request.urlopen(
                urllib.parse.urljoin(page_url, link), timeout=60
            ) as response:
                return bytes(response.read())
    raise BadRelease(f"The index lists no sdist of {package} {version}.")


def _npm_pack(package: str, version: str) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        command = ["npm", "pack", "--ignore-scripts", "--", f"{package}@{version}"]
        done = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)
        if done.returncode:
            raise BadRelease(f"npm pack failed: {done.stderr.strip()}")
        return next(Path(scratch).glob("*.tgz")).read_bytes()


def _unpack(archive: bytes) -> dict[str, File]:
    """An sdist's files, by path below its top directory, without any stray .git entries."""
    files = {}
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        for member in tar:
            path = PurePosixPath(member.name)
            if path.is_absolute() or ".." in path.parts:
                raise BadRelease(f"The release holds an unsafe path: {member.name}")
            if member.isdir() or len(path.parts) < 2 or ".git" in path.parts:
                continue
            if stream := tar.extractfile(member):
                mode = EXECUTABLE if member.mode & 0o100 else REGULAR
                files["/".join(path.parts[1:])] = File(stream.read(), mode)
    return files
