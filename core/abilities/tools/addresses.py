"""Which addresses a stranger may have the bot connect to."""

from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

_NAT64 = ip_network("64:ff9b::/96")
_IPV6_UNICAST = ip_network("2000::/3")
# Not public, though `is_global` says so in some or all versions of Python. The last is Azure's.
_ALSO_PRIVATE = [ip_network(n) for n in ("192.0.0.0/24", "2001::/23", "168.63.129.16/32")]


def may_connect(address: str, host: str, port: int, allow: Sequence[str]) -> bool:
    """Tell whether `address`, to which `host` resolved, is public or is listed in `allow`."""
    ip = _unwrapped(ip_address(address))
    if host in allow or f"{host}:{port}" in allow:
        return True
    for allowed in allow:
        with suppress(ValueError):
            if ip in ip_network(allowed, strict=False):
                return True
    if ip.version == 6 and ip not in _IPV6_UNICAST:
        return False
    return ip.is_global and not ip.is_multicast and not any(ip in net for net in _ALSO_PRIVATE)


def _unwrapped(ip: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """Return the IPv4 address that some kinds of IPv6 address hold and lead to."""
    if isinstance(ip, IPv4Address):
        return ip
    return IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour or ip
