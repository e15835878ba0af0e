// Lists of loops, which let one schedule serve tensors of any rank.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <Halide.h>

namespace tilewright::loop_lists {

using Loops = std::vector<Halide::VarOrRVar>;  // The innermost comes first.

// Moves the loop at `index` to be the innermost, or the outermost.
template <typename Loop>
std::vector<Loop> with_innermost(std::vector<Loop> loops, int64_t index) {
    std::rotate(loops.begin(), loops.begin() + index, loops.begin() + index + 1);
    return loops;
}
inline Loops with_outermost(Loops loops, int64_t index) {
    std::rotate(loops.begin() + index, loops.begin() + index + 1, loops.end());
    return loops;
}

inline Loops operator+(Loops inner, const Loops &outer) {
    inner.insert(inner.end(), outer.begin(), outer.end());
    return inner;
}

inline Loops loops_of(const Halide::Func &func) {
    const std::vector<Halide::Var> variables = func.args();
    return {variables.begin(), variables.end()};
}

inline int64_t axis_named(const std::string &name, const Halide::Func &func) {
    const std::vector<Halide::Var> variables = func.args();
    return std::ranges::find(variables, name, &Halide::Var::name) - variables.begin();
}

// Fuses the loops into one, and returns it.
inline Halide::Var fused(Halide::Stage stage, const Loops &loops) {
    Halide::Var all("all");
    stage.rename(loops.front(), all);
    for (size_t i = 1; i < loops.size(); ++i) {
        stage.fuse(all, loops[i], all);
    }
    return all;
}

}  // namespace tilewright::loop_lists
