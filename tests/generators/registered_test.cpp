// Checks the functions that Halide's CMake helpers made from our registered generators.
#include <registered_cases.h>

#include <cstring>

#include <HalideBuffer.h>

#include "harness/check/check.h"
#include "problem/text.h"
#include "support/processes.h"
#include "tests/fixtures.h"

namespace tilewright {
namespace {

struct RegisteredCase {
    std::string name, problem;
    int (*function)(void **buffers);
};

// The harness works out its own layouts, so this does not rely on the generator's.
Halide::Runtime::Buffer<> buffer_over(const void *data, const Storage &storage, bool is_flat = false) {
    const Shape shape = is_flat ? Shape{storage.elements()} : storage.stored_shape();
    const halide_type_t type(storage.type() == DataType::bf16 ? halide_type_bfloat
                             : storage.type() == DataType::u8 ? halide_type_uint
                             : is_integer(storage.type())     ? halide_type_int
                                                              : halide_type_float,
                             8 * element_bytes(storage.type()));
    return Halide::Runtime::Buffer<>(type, const_cast<void *>(data),
                                     std::vector<int>(shape.rbegin(), shape.rend()));
}

// Puts the function behind the C interface. Its packed weights are the raw weight, and then the raw bias.
KernelFunctions as_kernel(const RegisteredCase &generated, const Problem &problem) {
    const Storages storages(problem);
    const size_t weight_bytes = storages.weight ? storages.weight->bytes() : 0;
    const size_t bias_start = round_up(static_cast<int64_t>(weight_bytes), 64);
    const size_t bias_bytes = storages.bias ? storages.bias->bytes() : 0;
    KernelFunctions functions;
    if (problem->packs_weights()) {
        functions.packed_size = [=] { return round_up(static_cast<int64_t>(bias_start + bias_bytes), 64); };
        functions.pack = [=](const KernelWeights &given, void *packed, const tw_context *) {
            std::memcpy(packed, given.weight, weight_bytes);
            std::copy_n(static_cast<const char *>(given.bias), bias_bytes,
                        static_cast<char *>(packed) + bias_start);
            return TW_OK;
        };
    }
    functions.compute = [=](const KernelArguments &given, const tw_context *) {
        const bool is_ascend = problem->layout == Layout::ascend;
        std::vector<Halide::Runtime::Buffer<>> buffers = {buffer_over(given.source, storages.source)};
        if (storages.weight) {
            buffers.push_back(
                buffer_over(given.weights, *storages.weight, is_ascend && problem->packs_weights()));
        }
        if (storages.bias) {
            buffers.push_back(
                buffer_over(static_cast<const char *>(given.weights) + bias_start, *storages.bias));
        }
        for (size_t i = 0; i < given.others.size(); ++i) {
            buffers.push_back(buffer_over(given.others[i], storages.others[i]));
        }
        buffers.push_back(
            buffer_over(given.result, storages.result, is_ascend && problem->name() == "conv_grad_weight"));
        if (storages.second_result) {
            buffers.push_back(buffer_over(given.second_result, *storages.second_result));
        }
        std::vector<void *> arguments(buffers.size());
        std::ranges::transform(buffers, arguments.begin(), [](auto &buffer) { return buffer.raw_buffer(); });
        return generated.function(arguments.data()) == 0 ? TW_OK : TW_INTERNAL_ERROR;
    };
    return functions;
}

class Registered : public testing::TestWithParam<RegisteredCase> {};

TEST_P(Registered, MatchesTheReference) {
    const auto load = [](const Problem &sizes) { return as_kernel(GetParam(), sizes); };
    EXPECT_EQ(check_at_each_size(parse_problem(GetParam().problem), load, direct_sums).failure, "");
}

INSTANTIATE_TEST_SUITE_P(Generators, Registered,
                         testing::ValuesIn(std::vector<RegisteredCase>{REGISTERED_CASES}),
                         [](const auto &info) { return info.param.name; });

TEST(Generators, NameWhatTheyRefuse) {
    const auto refusal = [](const std::string &parameter) {
        const Outcome outcome =
            run_program({TILEWRIGHT_GENERATORS, "-g", "conv", "-o", built_path("generators").string(), "-e",
                         "stmt", "target=host", "input=1x4x8x8", "weight=4x4x3x3", parameter});
        return outcome.succeeded() ? "accepted" : outcome.text;
    };
    EXPECT_TRUE(contains(refusal("groups=3"), "groups=3: does not divide"));
    EXPECT_TRUE(contains(refusal("mode=reflect"), "did you mean 'padding_mode'?"));
    EXPECT_TRUE(contains(refusal("stride=?"), "only if it is an extent of a buffer"));
    EXPECT_TRUE(contains(refusal("schedule=winograd"), "the plain schedule follows cpu"));
}

}  // namespace
}  // namespace tilewright
