#include "tests/support.h"

#include <cmath>

#include "problem/refusal.h"
#include "problem/validate.h"
#include "problem/words.h"

namespace tilewright {
namespace {

class Dice {
public:
    explicit Dice(std::mt19937_64 &random) : random_(random) {}

    int64_t between(int64_t least, int64_t most) {
        return std::uniform_int_distribution(least, most)(random_);
    }

    // From 1 to `most`, as often below 10 as from 10 to 100.
    int64_t size(int64_t most) {
        return std::llround(std::pow(static_cast<double>(most), std::uniform_real_distribution()(random_)));
    }

    int64_t mostly_one(int64_t most) { return between(0, 1) == 0 ? 1 : size(most); }

    template <typename Enum>
    Enum up_to(Enum last) {
        return static_cast<Enum>(between(0, static_cast<int64_t>(last)));
    }

private:
    std::mt19937_64 &random_;
};

void draw_pad(Problem &problem, Dice &dice, int64_t largest_extent) {
    for (int64_t axes = dice.between(1, 5); axes > 0; --axes) {
        problem.input.push_back(dice.size(largest_extent));
        problem.padding.push_back(
            dice.between(0, 1) == 0 ? Padding{} : Padding{dice.between(-2, 6), dice.between(-2, 6)});
    }
    problem.mode = dice.up_to(PadMode::symmetric);
    if (problem.op == Op::pad && problem.mode == PadMode::constant) {
        problem.value = static_cast<float>(dice.between(-30, 30)) / 7;
    }
}

void draw_convolution(Problem &problem, Dice &dice, int64_t largest_extent) {
    problem.groups = dice.mostly_one(64);
    const int64_t inputs = dice.size(2048 / problem.groups);
    const int64_t outputs = dice.size(2048 / problem.groups);
    const bool transposed = problem.op == Op::conv_transpose;
    problem.input = {dice.mostly_one(32), inputs * problem.groups};
    problem.weight =
        transposed ? Shape{inputs * problem.groups, outputs} : Shape{outputs * problem.groups, inputs};
    for (int64_t axes = dice.between(1, 3); axes > 0; --axes) {
        problem.input.push_back(dice.size(largest_extent));
        problem.weight.push_back(dice.between(0, 1) == 0 ? 3 : dice.size(9));
        problem.stride.push_back(dice.mostly_one(8));
        problem.dilation.push_back(dice.mostly_one(12));
        problem.padding.push_back({dice.between(0, 3), dice.between(0, 3)});
        problem.output_padding.push_back(transposed ? dice.between(0, problem.stride.back() - 1) : 0);
    }
    problem.mode = transposed ? PadMode::constant : dice.up_to(PadMode::circular);
    problem.bias = problem.is_gradient()
                       ? Bias::none
                       : dice.up_to(problem.dtype == DataType::f32 ? Bias::tensor_type : Bias::f32);
    problem.activation = problem.is_gradient() ? Activation::none : dice.up_to(Activation::silu);
    problem.slope = problem.activation == Activation::leaky_relu ? 1 / static_cast<float>(dice.size(100)) : 0;
    problem.math = dice.up_to(Math::hf32);
}

}  // namespace

std::filesystem::path source_path(const std::string &relative) {
    return std::filesystem::path(SOURCE_FOLDER) / relative;
}

std::filesystem::path built_path(const std::string &relative) {
    return std::filesystem::path(TESTS_BINARY_FOLDER) / relative;
}

std::vector<nlohmann::json> read_vectors(const std::string &file) {
    const std::string text = read_file(source_path("tests/data/" + file));
    std::vector<nlohmann::json> lines;
    for (const std::string_view line : split(trimmed(text), "\n")) {
        lines.push_back(nlohmann::json::parse(line));
    }
    return lines;
}

std::string refusal_of(const std::function<void()> &action) {
    try {
        action();
    } catch (const Refusal &refusal) {
        return refusal.what();
    }
    return "accepted";
}

testing::AssertionResult contains(const std::string &text, const std::string &part) {
    return testing::AssertionResult(text.find(part) != std::string::npos)
           << "looked for '" << part << "' in: " << text;
}

CpuMachine avx2_machine(int64_t cores) {
    return {"avx2", cores, 32, 16, 32768, 524288};
}

std::vector<CpuMachine> assorted_machines() {
    return {avx2_machine(),
            {"avx512", 56, 64, 32, 49152, 2097152},
            {"neon", 8, 16, 32, 65536, 1048576},
            {"tiny", 1, 4, 4, 1024, 4096}};
}

Problem random_problem(std::mt19937_64 &random, int64_t largest_extent) {
    Dice dice(random);
    const Op op = dice.up_to(Op::pad_grad);
    for (;;) {
        Problem problem;
        problem.op = op;
        problem.dtype = dice.up_to(DataType::bf16);
        problem.layout = dice.up_to(Layout::ascend);
        (problem.is_pad() ? draw_pad : draw_convolution)(problem, dice, largest_extent);
        if (refusal_of([&] { validate(problem); }) == "accepted") {
            return problem;
        }
    }
}

}  // namespace tilewright
