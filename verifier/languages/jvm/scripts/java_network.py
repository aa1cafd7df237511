#!/usr/bin/env python3
"""Restates the operator's CA bundle and proxy for the JVM, which reads neither from variables.

It runs first in set-up. It writes system properties to /tmp/java-network/properties.json, as one
object, which may be empty. /tmp is wiped before the image is saved.
"""

import base64
import hashlib
import json
import os
import re
import struct
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote, urlsplit

FOLDER = Path("/tmp/java-network")
# A store of public certificates has nothing to protect, but the format asks for a password.
_PASSWORD = "changeit"


def trust_store(bundle: str) -> bytes:
    """In the JKS format, which every JDK reads. keytool would start a JVM for each certificate."""
    blocks = re.findall(r"-----BEGIN CERTIFICATE-----([^-]+)-----END", bundle)
    store = struct.pack(">III", 0xFEEDFEED, 2, len(blocks))
    for number, block in enumerate(blocks):
        alias, data = b"%d" % number, base64.b64decode(block)
        store += struct.pack(">IH", 2, len(alias)) + alias
        store += struct.pack(">QH5sI", 0, 5, b"X.509", len(data)) + data
    sealed = _PASSWORD.encode("utf-16-be") + b"Mighty Aphrodite" + store
    return store + hashlib.sha1(sealed, usedforsecurity=False).digest()


def proxy_properties(environ: Mapping[str, str]) -> "dict[str, str]":
    variables = {name.lower(): value for name, value in environ.items() if value}
    found = {}
    for scheme in ("http", "https"):
        if address := variables.get(f"{scheme}_proxy"):
            url = urlsplit(address if "://" in address else f"http://{address}")
            found[f"{scheme}.proxyHost"] = url.hostname or ""
            found[f"{scheme}.proxyPort"] = str(url.port or (443 if url.scheme == "https" else 80))
            if url.username:
                found[f"{scheme}.proxyUser"] = unquote(url.username)
                found[f"{scheme}.proxyPassword"] = unquote(url.password or "")
                found["jdk.http.auth.tunneling.disabledSchemes"] = ""
    if found:
        hosts = [
            host.lstrip("*.") or "*"
            for host in re.findall(r"[^\s,]+", variables.get("no_proxy", ""))
        ]
        direct = ["localhost", "127.*", *hosts, *(f"*.{host}" for host in hosts if host != "*")]
        found["http.nonProxyHosts"] = "|".join(dict.fromkeys(direct))
    return found


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    properties = proxy_properties(os.environ)
    if (bundle := Path(os.environ.get("SSL_CERT_FILE", ""))).is_file():
        (FOLDER / "trust.jks").write_bytes(trust_store(bundle.read_text("ascii", "replace")))
        properties["javax.net.ssl.trustStore"] = str(FOLDER / "trust.jks")
        properties["javax.net.ssl.trustStoreType"] = "JKS"
        properties["javax.net.ssl.trustStorePassword"] = _PASSWORD
    (FOLDER / "properties.json").write_text(json.dumps(properties))


if __name__ == "__main__":
    main()
