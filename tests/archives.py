"""Writing archives of every kind, from name -> bytes."""

import io
import struct
import tarfile
import zipfile
import zlib

import pytest


def tar_bytes(files, compression=""):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def zip_bytes(files, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def libarchive():
    try:
        import libarchive
    except (OSError, AttributeError, TypeError):
        pytest.skip("the system has no libarchive")
    return libarchive


def libarchive_bytes(files, format_name, **options):
    blocks = []

    def write(block):
        blocks.append(bytes(block))
        return len(block)

    with libarchive().custom_writer(write, format_name, block_size=0, **options) as archive:
        for name, content in files.items():
            archive.add_file_from_memory(name, len(content), content)
    return b"".join(blocks)


def rar_bytes(files):
    """RAR 4 without compression. No free program writes RAR."""

    def block(kind, flags, body):
        header = struct.pack("<BHH", kind, flags, 7 + len(body)) + body
        return struct.pack("<H", zlib.crc32(header) & 0xFFFF) + header

    def member(name, content):
        sizes = len(content), len(content), 3, zlib.crc32(content), 0x21 << 16, 20, 0x30, len(name), 0o100644
        return block(0x74, 0x8000, struct.pack("<IIBIIBBHI", *sizes) + name) + content

    libarchive()
    members = b"".join(member(name.encode(), content) for name, content in files.items())
    return b"Rar!\x1a\x07\0" + block(0x73, 0, bytes(6)) + members + block(0x7B, 0x4000, b"")
