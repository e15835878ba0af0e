"""Libraries and projects for Windows, macOS and Android."""

import hashlib
import re
import shlex
import struct
import sys
from pathlib import Path

import pytest

from systems import (
    ARM_GCC,
    LAYER,
    QEMU,
    ROOT,
    TOOL,
    attempt,
    build_two,
    check,
    check_small_model,
    functions_of,
    is_slow,
    needs,
    needs_zig,
    run,
    tool,
    write_caller,
)

MINGW = "x86_64-w64-mingw32-gcc"
ZIG = [sys.executable, "-m", "ziglang"]
TARGETS = ["--list", ROOT / "tests/kernels/targets.txt"]
FOR_WINDOWS = ["-DCMAKE_SYSTEM_NAME=Windows", f"-DCMAKE_C_COMPILER={MINGW}"]
needs_arm = needs(ARM_GCC, "qemu-aarch64")
# zig takes minutes to build its C library for Windows.
with_each_compiler = pytest.mark.parametrize(
    "compiler", [pytest.param([], id="zig", marks=is_slow), pytest.param(["--cc", MINGW], id="mingw")]
)


def on_windows(test):
    return needs_zig(needs("wine", MINGW, "cmake", "clang")(pytest.mark.usefixtures("wine")(test)))


@pytest.fixture(scope="session")
def wine(tmp_path_factory):
    """Wine gets a new folder, and does not offer to download Mono or Gecko."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WINEPREFIX", str(tmp_path_factory.mktemp("wine")))
        patch.setenv("WINEDEBUG", "-all")
        patch.setenv("WINEDLLOVERRIDES", "mscoree=;mshtml=")
        yield


def build_with_cmake(lines, *options, folder):
    (folder / "CMakeLists.txt").write_text(f"""cmake_minimum_required(VERSION 3.22)
        project(User LANGUAGES C)
        set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${{CMAKE_BINARY_DIR}}")
        {lines}
        add_executable(program main.c)
        target_link_libraries(program PRIVATE one two)""")
    run("cmake", "-B", "built", *options, folder=folder)
    run("cmake", "--build", "built", folder=folder)


def build_two_projects(arguments, *options, folder):
    """The first is a static library, and the second a shared one."""
    for name, more in (("one", []), ("two", ["--shared"])):
        tool(
            "build",
            LAYER,
            "--cores=2",
            "-n",
            name,
            "-o",
            name,
            "--emit=project",
            *arguments,
            *more,
            folder=folder,
        )
    write_caller(folder)
    build_with_cmake("add_subdirectory(one)\nadd_subdirectory(two)", *options, folder=folder)


def symbols(*arguments, folder):
    return set(run("llvm-nm", "--extern-only", "--format=just-symbols", *arguments, folder=folder).split())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--system=window", "did you mean 'windows'?"),
        ("--system=windows --target=aarch64", "does not run on aarch64"),
        ("--target=wasm32", "give --system web"),
        ("--system=web --shared", "only a module"),
        ("--system=web --emit=project", "only a module"),
        ("--system=macos --emit=obj", "--emit obj"),
        ("--system=android", "give --emit project"),
        ("--system=windows --cc=cc", "the target is x86-64-avx512 on windows"),
        ("--emit=project", "would replace ./CMakeLists.txt"),
    ],
)
def test_a_refusal_says_what_to_do_and_writes_nothing(arguments, words, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text("project(Mine)")
    refused = attempt(TOOL, "build", LAYER, "--name=k", *arguments.split(), folder=tmp_path)
    assert refused.returncode == 2
    assert words in refused.stderr
    assert [(one.name, one.read_text()) for one in tmp_path.iterdir()] == [
        ("CMakeLists.txt", "project(Mine)")
    ]


@needs_arm
@needs("cmake", "make", "llvm-nm")
def test_two_projects_for_android_share_a_program(tmp_path):
    build_two_projects(
        ["--system=android"], "-DCMAKE_SYSTEM_NAME=Linux", f"-DCMAKE_C_COMPILER={ARM_GCC}", folder=tmp_path
    )
    run(*QEMU.split(), "built/program", folder=tmp_path)
    assert symbols("-D", "--defined-only", "built/two/libtwo.so", folder=tmp_path) == functions_of("two")
    inner = symbols("--defined-only", "built/one/libone.a", folder=tmp_path) - functions_of("one")
    assert all(name.startswith("tw_one_") or name.endswith(".o:") for name in inner)
    segments = re.findall(r"LOAD .* (0x\w+)", run("readelf", "-lW", "built/two/libtwo.so", folder=tmp_path))
    assert set(segments) == {"0x4000"}


def test_no_kernel_for_android_touches_x18(tmp_path):
    def uses(system):
        flags = ["--only=direct", "--name=k", "--target=aarch64", "--emit=project,asm", "--system", system]
        tool("build", *TARGETS, *flags, folder=tmp_path)
        return re.findall(r"\b[wx]18\b", (tmp_path / "k_direct.s").read_text())

    assert uses("linux")
    assert not uses("android")


@needs_arm
def test_a_network_for_android_is_checked_under_qemu(tmp_path):
    check_small_model("--system=android", "--cc", ARM_GCC, "--emulator", QEMU, folder=tmp_path)


@is_slow
@needs_arm
def test_many_problems_for_android(tmp_path):
    flags = ["--system=android", "--cc", ARM_GCC, "--emulator", QEMU]
    check(*TARGETS, *flags, folder=tmp_path)
    check("--random=30", *flags, folder=tmp_path)
    tool("build", *TARGETS, "--name=k", "--system=android", "--emit=project", folder=tmp_path)
    code = run("aarch64-linux-gnu-objdump", "-d", *tmp_path.glob("k.src/*.o"), folder=tmp_path)
    assert not re.search(r"\b[wx]18\b", code)


@on_windows
@pytest.mark.parametrize("is_shared", [False, True])
@with_each_compiler
def test_two_libraries_link_from_mingw_and_as_msvc_would(compiler, is_shared, tmp_path):
    build_two("--system=windows", *compiler, *["--shared"] * is_shared, folder=tmp_path)
    for library in tmp_path.glob("*/*.dll"):
        listed = run("llvm-readobj", "--coff-exports", library, folder=tmp_path)
        assert set(re.findall(r"Name: (\w+)", listed)) == functions_of(library.stem)
        library.rename(tmp_path / library.name)
    run(MINGW, "main.c", "-Lone", "-Ltwo", "-lone", "-ltwo", "-o", "mingw.exe", folder=tmp_path)
    run("wine", "mingw.exe", folder=tmp_path)

    # MinGW's import libraries stand in for the two that MSVC links by default.
    (tmp_path / "start.c").write_text(
        "int main(void), _fltused; void exit(int); void start(void) { exit(main()); }"
    )
    for name in ("main", "start"):
        flags = ["--target=x86_64-pc-windows-msvc", "-ffreestanding", "-c", "-o", f"{name}.obj"]
        run("clang", *flags, f"{name}.c", folder=tmp_path)
    usual = [
        run(MINGW, f"-print-file-name=lib{name}.a", folder=tmp_path).strip()
        for name in ("kernel32", "ucrtbase")
    ]
    inputs = ["main.obj", "start.obj", "one/one.lib", "two/two.lib", *usual]
    run(
        *ZIG,
        "lld-link",
        "-entry:start",
        "-subsystem:console",
        "-nodefaultlib",
        "-out:msvc.exe",
        *inputs,
        folder=tmp_path,
    )
    run("wine", "msvc.exe", folder=tmp_path)


@is_slow
@on_windows
def test_a_dll_can_be_loaded_and_freed(tmp_path):
    tool("build", LAYER, "--cores=2", "--name=k", "--system=windows", "--shared", folder=tmp_path)
    (tmp_path / "main.c").write_text("""
        #include <windows.h>
        #include "k.h"
        static float input[k_INPUT_ELEMENTS] = {2}, weight[k_WEIGHT_ELEMENTS] = {3};
        static float output[k_OUTPUT_ELEMENTS];
        static _Alignas(TW_PACKED_ALIGNMENT) char packed[4096];
        #define CALL(function) ((__typeof__(function) *)GetProcAddress(dll, #function))
        int main(void) {
            for (int round = 0; round < 6; ++round) {
                const tw_context context = {sizeof context, round < 3 ? 1 : 2};
                const HMODULE dll = LoadLibraryA("k.dll");
                output[0] = 0;
                if (CALL(k_pack)(weight, NULL, packed, &context)) return 1;
                if (CALL(k)(input, packed, output, &context)) return 1;
                if (output[0] != 6 || !FreeLibrary(dll)) return 2;
                if ((GetModuleHandleA("k.dll") != NULL) != (context.threads > 1)) return 3;
            }
            return 0;
        }""")
    run(MINGW, "main.c", folder=tmp_path)
    run("wine", "a.exe", folder=tmp_path)


@is_slow
@on_windows
def test_two_projects_for_windows_share_a_program(tmp_path):
    build_two_projects(["--system=windows"], *FOR_WINDOWS, folder=tmp_path)
    run("wine", "built/program.exe", folder=tmp_path)


@is_slow
@on_windows
def test_cmake_follows_the_systems_name(tmp_path):
    write_caller(tmp_path)
    caller = tmp_path / "main.c"
    caller.write_text(re.sub(r'"(one|two)/', '"', caller.read_text()))
    lines = f"""add_executable(Tilewright::tilewright IMPORTED)
        set_target_properties(Tilewright::tilewright PROPERTIES IMPORTED_LOCATION "{TOOL}")
        include("{ROOT}/cmake/TilewrightKernels.cmake")
        tilewright_add_kernels(one PROBLEM "{LAYER}")
        tilewright_add_kernels(two PROBLEM "{LAYER}" SHARED)
        enable_testing()
        tilewright_add_kernel_tests(one)"""
    build_with_cmake(lines, *FOR_WINDOWS, "-DCMAKE_CROSSCOMPILING_EMULATOR=wine", folder=tmp_path)
    run("wine", "../program.exe", folder=tmp_path / "built/two.tilewright")
    run("ctest", "--no-tests=error", "--output-on-failure", folder=tmp_path / "built")


@on_windows
@with_each_compiler
def test_a_network_and_some_problems_are_checked_under_wine(compiler, tmp_path):
    flags = ["--system=windows", "--target=x86-64-avx2", "--emulator=wine", *compiler]
    check_small_model(*flags, folder=tmp_path)
    check("--random=4", *flags, folder=tmp_path)


@is_slow
@on_windows
def test_many_problems_under_wine(tmp_path):
    check(*TARGETS, "--system=windows", "--emulator=wine", folder=tmp_path)
    check("--random=300", "--system=windows", "--emulator=wine", folder=tmp_path)


def signature_holds(dylib):
    """An ad-hoc signature is a directory that has the hash of each page before it."""
    start = dylib.rindex(bytes.fromhex("fade0c02"))
    hashes, pages, end, page_bits = struct.unpack_from(">16xI8xII3xB", dylib, start)
    signed = [dylib[at : min(at + (1 << page_bits), end)] for at in range(0, end, 1 << page_bits)]
    return dylib[start + hashes :][: 32 * pages] == b"".join(hashlib.sha256(page).digest() for page in signed)


@is_slow
@needs_zig
@needs("llvm-nm")
@pytest.mark.parametrize(("target", "triple"), [("aarch64", "aarch64-macos"), ("portable", "x86_64-macos")])
def test_libraries_for_macos_link_and_export_only_their_functions(target, triple, tmp_path):
    build_two("--system=macos", "--target", target, folder=tmp_path)
    run(*ZIG, "cc", "-target", triple, "-O2", "main.c", "one/libone.a", "two/libtwo.a", folder=tmp_path)
    build_two("--system=macos", "--target", target, "--shared", folder=tmp_path)
    run(
        *ZIG,
        "cc",
        "-target",
        triple,
        "-O2",
        "main.c",
        "one/libone.dylib",
        "two/libtwo.dylib",
        folder=tmp_path,
    )
    exports = run("llvm-objdump", "--macho", "--exports-trie", "one/libone.dylib", folder=tmp_path)
    linkers = {"_mh_dylib_header", "__dso_handle"}
    assert set(re.findall(r"0x\w+\s+_(\w+)", exports)) - linkers == functions_of("one")
    assert target != "aarch64" or signature_holds((tmp_path / "one/libone.dylib").read_bytes())


@is_slow
@needs_zig
@needs_arm
@needs("llvm-objdump")
@pytest.mark.parametrize("target", ["aarch64", "x86-64-avx2"])
def test_a_dylibs_own_bytes_give_the_right_results(target, tmp_path):
    emulator = shlex.join([sys.executable, str(Path(__file__).with_name("dylib_on_linux.py"))])
    flags = ["--system=macos", "--target", target, "--emulator", emulator]
    check_small_model(*flags, folder=tmp_path)
    check(*TARGETS, *flags, folder=tmp_path)
