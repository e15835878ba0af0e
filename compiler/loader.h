// Loads a generated kernel's C functions from a shared library.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "problem/operands.h"
#include "runtime/types.h"

namespace tilewright {

// A library stays loaded as long as any copy of this exists. Unloading it ends its threads.
class SharedLibrary {
public:
    explicit SharedLibrary(const std::filesystem::path &path);

    void *function(const std::string &name) const;

private:
    std::shared_ptr<void> handle_;
};

// What one call takes, whatever the op. A pad has only `source` and `result`.
struct KernelArguments {
    const void *source = nullptr;
    const void *weights = nullptr;  // Packed; or for a weight gradient, the output's gradient.
    void *result = nullptr;
    void *second_result = nullptr;
    std::span<const void *const> others = {};  // The indices and the steps' operands, in order.
};

// The first two are empty for an op that packs nothing. The last two call the same C function: `call` takes
// its pointers in the order of `call_operands`.
struct KernelFunctions {
    std::function<size_t()> packed_size;
    std::function<tw_status(const void *weight, const void *bias, void *packed, const tw_context *)> pack;
    std::function<tw_status(const KernelArguments &, const tw_context *)> compute;
    std::function<tw_status(std::span<void *const> pointers, const tw_context *)> call;
};

// Throws, and says what to do, if the system forbids running code from one of our temporary folders. The
// dynamic linker would say only that it "failed to map segment", and only after the work of generating.
void require_loadable_in(const std::filesystem::path &temporary_folder);

// The shared library stays loaded as long as the functions exist. A dynamic problem gives them its typical
// sizes.
KernelFunctions load_kernel(const std::filesystem::path &library, const std::string &name,
                            const Problem &problem);

// The same arguments, in the order of the operands.
std::vector<void *> pointers_of(KernelArguments arguments, std::span<const Operand> operands);

// Returns the values of the problem's shape struct, at its typical sizes.
std::vector<int64_t> shape_values(const Problem &problem);

tw_context context_with_threads(int threads);

void require_ok(tw_status status);

}  // namespace tilewright
