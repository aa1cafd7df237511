"""Which URLs and addresses the app may contact for the agent."""

import re
import socket
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import unquote

from httpx import URL

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Not all of these count as private in every version of Python. The last is Azure's host agent.
_SPECIAL = [ip_network(block) for block in ("192.0.0.0/24", "2002::/16", "168.63.129.16/32")]


def is_listed(url: URL, prefixes: Sequence[str]) -> bool:
    # Servers differ on what these mean, and so on whether the path stays below the prefix.
    climbs = re.search(r"(^|/)\.\.([/;]|$)|\\", unquote(url.path))
    return not url.userinfo and not climbs and any(_is_below(url, URL(p)) for p in prefixes)


def _is_below(url: URL, prefix: URL) -> bool:
    host = unquote(prefix.host)
    same_host = url.host.endswith(host[1:]) if host.startswith("*.") else url.host == host
    below = f"{url.path}/".startswith(prefix.path.rstrip("*").rstrip("/") + "/")
    return same_host and below and (url.scheme, url.port) == (prefix.scheme, prefix.port)


def is_public(address: str) -> bool:
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        if ip.ipv4_mapped or ip in _NAT64:
            return is_public(str(IPv4Address(ip.packed[-4:])))
        if ip not in _GLOBAL_UNICAST:
            return False
    return ip.is_global and not ip.is_multicast and not any(ip in block for block in _SPECIAL)


def resolve(host: str) -> list[str]:
    found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))
