"""Speaks the stand-ins' protocol as a program gone wrong would: calls with wild arguments, and spoiled binaries.

Arguments: a seed, the number of processes to play, a program with debug information, files of function names (`.txt`),
and images for `cuModuleLoadData`.
"""

import os
import random
import socket
import struct
import sys
from pathlib import Path

RETURN, READ, READ_TEXT, WRITE, INVOKE, MAP, DISCARD, PRINT, BACKTRACE, LOCATE, LOOK_UP = range(11)
BASE, SLOT, SLOTS = 1 << 32, 1 << 16, 8
IMAGE, NAME, RESULT = (BASE + SLOT * slot for slot in range(3))
EDGES = [0, 0, 0, 1, 1, 1, 2, 3, 4, 8, 16, 32, 64, 256, 4096, 2**31 - 1, 2**31, 2**32 - 1, 2**40, 2**63, 2**64 - 1]
CALLS_EACH = 150


def spoiled(data: bytes) -> bytes:
    changed = bytearray(data)
    for _ in range(random.choice([0, 1, 1, 3, 20])):
        place = random.randrange(random.choice([min(200, len(data)), len(data)]))
        changed[place] = random.choice([0, 0x7F, 0x80, 0xFF, random.randrange(256)])
    return bytes(changed)


class Program:
    def __init__(self, binary: bytes) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(os.environ["VYRE_SCRIPT_SOCKET"])
        self.stream = self.socket.makefile("rwb")
        self.memory, self.seen, self.mapped = bytearray(SLOT * SLOTS), [0], 1 << 40
        Path("spoiled").write_bytes(spoiled(binary))
        self.send(0)

    def send(self, *words: int, data: bytes = b"") -> None:
        self.stream.write(struct.pack(f"<{len(words)}Q", *words) + data)
        self.stream.flush()

    def word(self) -> int:
        pointer = BASE + SLOT * random.randrange(3, SLOTS)
        return random.choice([random.choice(EDGES), random.choice(EDGES[:12]), random.choice(self.seen), pointer])

    def put(self, address: int, data: bytes) -> None:
        if BASE <= address <= BASE + len(self.memory) - len(data):
            self.memory[address - BASE : address - BASE + len(data)] = data

    def get(self, address: int, length: int) -> bytes:
        return bytes(self.memory[max(address - BASE, 0) :][:length]).ljust(length, b"\0")

    def call(self, name: str, *arguments: int) -> int:
        library = 13 if name.startswith(("cuda", "__")) else 0
        self.send(len(name), library, 1, 0x1140, *[*arguments, *[0] * 16][:16], data=name.encode())
        while True:
            order, a, b, _, _ = struct.unpack("<5Q", self.stream.read(40))
            if order == RETURN:
                return int(a)
            if order in (READ, WRITE) and b > 1 << 24:
                raise EOFError("a real program would crash")
            self.obey(order, a, b)

    def obey(self, order: int, a: int, b: int) -> None:
        if order == READ:
            self.send(data=self.get(a, b))
        elif order == READ_TEXT:
            text = self.get(a, SLOT).split(b"\0")[0]
            self.send(len(text), data=text)
        elif order == WRITE:
            data = self.stream.read(b)
            self.put(a, data)
            self.seen += struct.unpack("<Q", data) if b == 8 else []
        elif order == MAP:
            self.send(self.mapped if a < 1 << 32 else 2**64 - 1)
            self.mapped += 1 << 32
        elif order == BACKTRACE:
            self.send(*(0x1120 + random.randrange(64) for _ in range(3)), *[0] * 29)
        elif order == LOCATE:
            path = bytes(Path("spoiled").absolute())
            self.send(0, len(path), data=path)
        elif order in (PRINT, LOOK_UP):
            self.stream.read(a)
        if order in (INVOKE, LOOK_UP):
            self.send(0)

    def made_by(self, name: str, *arguments: int) -> int:
        self.call(name, RESULT, *arguments)
        return int.from_bytes(self.get(RESULT, 8), "little")


def play(binary: bytes, names: list[str], images: list[bytes]) -> None:
    program = Program(binary)
    program.put(IMAGE, spoiled(random.choice(images)))
    program.put(NAME, b"fill")
    for maker in ("cudaStreamCreate", "cudaEventCreate", "cudaGraphCreate"):
        program.made_by(maker)
    program.made_by("cudaMallocHost", 256)
    buffer = program.made_by("cudaMalloc", 256)
    kernel = program.made_by("cuModuleGetFunction", program.made_by("cuModuleLoadData", IMAGE), NAME)
    program.put(RESULT, struct.pack("<2Q", RESULT + 8, buffer))
    program.call("cuLaunchKernel", kernel, 1, 1, 1, random.choice([64, 65]), 1, 1, 0, 0, RESULT)
    for _ in range(CALLS_EACH):
        slot = BASE + SLOT * random.randrange(3, SLOTS)
        program.put(slot, struct.pack("<32Q", *(random.choice([0, program.word()]) for _ in range(32))))
        program.call(random.choice(names), *(program.word() for _ in range(16)))
    program.send(data=random.randbytes(500))


def main() -> None:
    files = [Path(name) for name in sys.argv[4:]]
    lines = [line for file in files if file.suffix == ".txt" for line in file.read_text().splitlines()]
    names = [name for line in lines if not line.startswith("#") for name in line.split()]
    images = [file.read_bytes() for file in files if file.suffix != ".txt"]
    for seed in range(int(sys.argv[1]), int(sys.argv[1]) + int(sys.argv[2])):
        random.seed(seed)
        try:
            play(Path(sys.argv[3]).read_bytes(), names, images)
        except (EOFError, struct.error, ConnectionError):
            continue


main()
