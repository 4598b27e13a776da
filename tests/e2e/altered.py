"""Runs a real runtime with altered copies of its libraries, in a private mount namespace."""
import subprocess

REPLACE = 'while [ "$1" != -- ]; do mount --bind "$1" "$2" || exit; shift 2; done; shift; exec "$@"'


def altered(library, folder, *options):
    """The pair of a copy that objcopy has made with these options, and the original."""
    copy = folder / library.name
    subprocess.run(["objcopy", *options, library, copy], check=True)
    return copy, library


def with_copies(pairs, command):
    paths = [path for pair in pairs for path in pair]
    return ["unshare", "--mount", "sh", "-c", REPLACE, "-", *paths, "--", *command]


def overwrite(library, symbol, offset, data):
    """Changes the bytes at an offset from a symbol, in the file."""
    listing = subprocess.check_output(
        ["objdump", "--syms", "--dynamic-syms", "--private-headers", library], text=True)
    lines = [line.split() for line in listing.splitlines()]
    address = next(int(words[0], 16) for words in lines if words[-1:] == [symbol])
    segments = [(int(words[4], 16), int(words[2], 16)) for words in lines if words[:1] == ["LOAD"]]
    start, file_offset = max(segment for segment in segments if segment[0] <= address)
    with library.open("r+b") as file:
        file.seek(address - start + file_offset + offset)
        file.write(data)
