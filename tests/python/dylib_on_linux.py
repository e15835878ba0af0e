"""An emulator for `check --system macos`, which runs a dylib's own bytes on Linux.

    python dylib_on_linux.py DRIVER LIBRARY

It wraps the dylib's image in a Linux library, with its imports bound to glibc, and runs Linux's driver on
that in place of the given one. So it tests our code and the link, but not dyld or libSystem.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
# These stand in for the functions whose arguments differ between the systems. A library has one lock.
STAND_INS = """
#include <pthread.h>
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t wake = PTHREAD_COND_INITIALIZER;
int darwin_pthread_mutex_lock(void) { return pthread_mutex_lock(&lock); }
int darwin_pthread_mutex_unlock(void) { return pthread_mutex_unlock(&lock); }
int darwin_pthread_cond_wait(void) { return pthread_cond_wait(&wake, &lock); }
int darwin_pthread_cond_broadcast(void) { return pthread_cond_broadcast(&wake); }
int darwin_pthread_sigmask(void) { return 0; }
long darwin_sysconf(void) { return 2; }
void darwin_dyld_stub_binder(void) { __builtin_trap(); }
void darwin____chkstk_darwin(void);
__asm__(".globl darwin____chkstk_darwin\\ndarwin____chkstk_darwin: ret");
"""


def dump(library, flag):
    return subprocess.check_output(["llvm-objdump", "--macho", flag, library], text=True)


def image_of(library):
    content, image = Path(library).read_bytes(), bytearray()
    segments = r"segname (\w+)\s+vmaddr (\w+)\s+vmsize (\w+)\s+fileoff (\d+)\s+filesize (\d+)"
    for _, *numbers in re.findall(segments, dump(library, "--private-headers")):
        address, size, offset, length = (int(one, 0) for one in numbers)
        image = image.ljust(address, b"\0") + content[offset : offset + length].ljust(size, b"\0")
    return image


def assembly_for(library):
    image = image_of(library)
    Path("image").write_bytes(image)
    pointers = {}
    for address in (int(one, 16) for one in re.findall(r"(0x\w+)\s+pointer", dump(library, "--rebase"))):
        pointers[address] = f"image + {int.from_bytes(image[address : address + 8], 'little')}"
    for flag in ("--bind", "--lazy-bind"):
        for address, name in re.findall(r"(0x\w+) .* (\w+)$", dump(library, flag), re.MULTILINE):
            plain = name.removeprefix("_")
            pointers[int(address, 16)] = f"darwin_{plain}" if f"darwin_{plain}(" in STAND_INS else plain
    lines, done = ['.section .image, "awx"', ".balign 16384", "image:"], 0
    for address, value in sorted(pointers.items()):
        lines += [f'.incbin "image", {done}, {address - done}'] * (address > done) + [f".quad {value}"]
        done = address + 8
    lines.append(f'.incbin "image", {done}')
    for address, name in re.findall(r"(0x\w+)\s+_([a-z]\w*)", dump(library, "--exports-trie")):
        lines += [f".globl {name}", f".type {name}, %function", f".set {name}, image + {address}"]
    return "\n".join([*lines, '.section .note.GNU-stack, ""', ""])


def main(library):
    is_arm = "ARM64" in dump(library, "--private-header")
    compiler = ["aarch64-linux-gnu-gcc" if is_arm else "gcc", "-w", "-D_GNU_SOURCE", f"-I{ROOT}"]
    Path("image.s").write_text(assembly_for(library))
    Path("stand_ins.c").write_text(STAND_INS)
    subprocess.check_call(
        [*compiler, "-shared", "-fPIC", "image.s", "stand_ins.c", "-lm", "-o", "wrapped.so"]
    )
    subprocess.check_call([*compiler, ROOT / "harness/check/driver.c", "-o", "driver"])
    command = [*["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"] * is_arm, "./driver", "./wrapped.so"]
    os.execvp(command[0], command)


if __name__ == "__main__":
    main(sys.argv[2])
