"""Builds frames byte by byte. Each keyword replaces a field that is otherwise right."""
import socket
import struct

from network import PORT, SERVER

# A host that only these frames speak for, so that the kernel does not answer in its place.
STRANGER = "192.0.2.77"
STRANGER_MAC = bytes.fromhex("020000000077")
BROADCAST_MAC = b"\xff" * 6
IPV4, ARP = 0x0800, 0x0806
ICMP, TCP, UDP = 1, 6, 17
SYN = 0x02


def checksum(data):
    data += bytes(len(data) % 2)
    total = sum(struct.unpack(f"!{len(data) // 2}H", data))
    while total >> 16:
        total = (total >> 16) + (total & 0xffff)
    return total ^ 0xffff


def with_checksum(data, offset, prefix=b"", damage=0):
    value = checksum(prefix + data) ^ damage
    return data[:offset] + struct.pack("!H", value) + data[offset + 2:]


def pseudo_header(protocol, length):
    return socket.inet_aton(STRANGER) + socket.inet_aton(SERVER) + struct.pack("!HH", protocol,
                                                                               length)


def ethernet(destination, ethertype, payload):
    return destination + STRANGER_MAC + struct.pack("!H", ethertype) + payload


def arp_request(address_size=6):
    return struct.pack("!HHBBH6s4s6s4s", 1, IPV4, address_size, 4, 1, STRANGER_MAC,
                       socket.inet_aton(STRANGER), bytes(6), socket.inet_aton(SERVER))


def ipv4(protocol, payload, first_byte=0x45, length=None, source=STRANGER, destination=SERVER,
         damage=0, fragment=0):
    header = struct.pack("!BBHHHBBH4s4s", first_byte, 0, length or 20 + len(payload), 1, fragment,
                         64, protocol, 0, socket.inet_aton(source),
                         socket.inet_aton(destination))
    return with_checksum(header, 10, damage=damage) + payload


def udp(payload=b"data", length=None, damage=0):
    datagram = struct.pack("!HHHH", 5000, PORT, length or 8 + len(payload), 0) + payload
    return with_checksum(datagram, 6, pseudo_header(UDP, len(datagram)), damage)


def tcp(flags=SYN, options=b"", words=None, source_port=5000, damage=0):
    segment = struct.pack("!HHIIBBHHH", source_port, PORT, 1, 0,
                          (words or 5 + len(options) // 4) << 4, flags, 65535, 0, 0) + options
    return with_checksum(segment, 16, pseudo_header(TCP, len(segment)), damage)


def echo_request(damage=0):
    return with_checksum(struct.pack("!BBHHH", 8, 0, 0, 1, 1) + b"ping", 2, damage=damage)
