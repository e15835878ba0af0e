// Writes libother.a and libother.h: a Halide pipeline that is none of ours, with Halide's own runtime.
#include <Halide.h>

int main() try {
    Halide::Func squares("squares");
    Halide::Func other("other");
    const Halide::Var x("x");
    squares(x) = x * x;
    other(x) = squares(x) + squares(x + 1);
    squares.compute_root().store_in(Halide::MemoryType::Heap);
    other.parallel(x).compile_to_static_library("libother", {}, "other");
    return 0;
} catch (const Halide::Error &error) {
    std::fputs(error.what(), stderr);
    return 1;
}
