// The C that ships in each library, under a pipeline written by hand, so that the sanitizers can see into it.
#include <numeric>
#include <thread>

#include <HalideRuntime.h>

#include "harness/check/random_problem.h"
#include "problem/dimensions.h"
#include "problem/dynamic.h"
#include "problem/validate.h"
#include "support/refusal.h"
#include "tests/fixtures.h"

extern "C" {
#include "runtime/call.h"
#include "runtime/sizes.h"
}

namespace tilewright {
namespace {

// Sets each element to its index times the one size, by way of scratch that grows with it.
int fill_by_tasks(void **arguments) {
    const halide_task_t task = [](void *user, int index, uint8_t *closure) {
        void **given = reinterpret_cast<void **>(closure);
        auto *scratch = static_cast<float *>(halide_malloc(user, sizeof(float) * (index + 1)));
        std::fill_n(scratch, index + 1, static_cast<float>(index * *static_cast<const int *>(given[1])));
        reinterpret_cast<float *>(static_cast<halide_buffer_t *>(given[2])->host)[index] = scratch[index];
        halide_free(user, scratch);
        return 0;
    };
    return halide_do_par_for(*static_cast<void **>(arguments[0]), task, 0,
                             static_cast<halide_buffer_t *>(arguments[2])->dim[0].extent,
                             reinterpret_cast<uint8_t *>(arguments));
}

TEST(Runtime, ServesManyCallersAtOnce) {
    std::vector<std::jthread> callers;
    for (int factor = 1; factor <= 8; ++factor) {
        callers.emplace_back([factor] {
            const tw_pipeline pipeline = {.argv_function = fill_by_tasks,
                                          .sizes = &factor,
                                          .size_count = 1,
                                          .blocks = 0,
                                          .blocks_per_task = 0,
                                          .output_count = 1};
            for (int count = 1; count < 300; count += 7) {
                std::vector<float> result(count);
                const tw_buffer buffer = {result.data(), 0, 4, 4, 1, {{count, 1}}};
                ASSERT_EQ(tw_call(pipeline, &buffer, 1, nullptr), TW_OK);
                ASSERT_EQ(std::reduce(result.begin(), result.end()), factor * count * (count - 1) / 2);
            }
        });
    }
}

// As the generated C would.
int64_t evaluate(Size size, const Problem &problem) {
    constexpr std::array functions = {tw_add,       tw_subtract, tw_multiply, tw_divide,
                                      tw_remainder, tw_ceil_div, tw_lesser,   tw_greater,
                                      tw_gcd,       tw_inverse,  tw_below,    tw_equal};
    if (size.is_known()) {
        return size;
    }
    const auto &[op, operands] = *size.formula();
    const int64_t first = evaluate(operands[0], problem);
    return op == Size::Op::given ? shape_fields(problem).at(first).value
           : op == Size::Op::choose
               ? evaluate(operands[first != 0 ? 1 : 2], problem)
               : functions.at(static_cast<size_t>(op) - 1)(first, evaluate(operands[1], problem));
}

TEST(RunTimeShapes, AreHeldToTheRulesOfTheText) {
    Dice dice(8);
    std::array<int, 2> verdicts{};
    while (verdicts[0] < 1000) {
        Problem problem = random_problem(dice, {.extent = 9, .channels = 8, .has_dynamic_sizes = true});
        const std::vector<Number> numbers = dynamic_numbers(problem);
        if (numbers.empty()) {
            continue;
        }
        const Number &changed = numbers[dice.between(0, std::ssize(numbers) - 1)];
        *changed.value = dice.between(0, 9) == 0 ? dice.size(max_axis_extent)
                                                 : std::max(dice.between(-9, 9), changed.least);
        if (auto *op = problem.as<Convolution>()) {
            const size_t linked = op->linked_weight_axis();
            op->weight[linked] = evaluate(Dimensions(*op).weight[linked], problem);
        }
        const bool holds = std::ranges::all_of(
            shape_rules(problem), [&](const ShapeRule &rule) { return evaluate(rule.holds, problem) != 0; });
        ASSERT_EQ(holds, is_accepted([&] { validate(problem); })) << to_text(problem);
        ++verdicts[holds ? 1 : 0];
    }
    EXPECT_GT(verdicts[1], 1000);
}

TEST(RunTimeShapes, InvertAsTheGeneratorDoes) {
    for (int64_t value = 1; value < 60; ++value) {
        for (int64_t modulus = 1; modulus < 60; ++modulus) {
            ASSERT_TRUE(std::gcd(value, modulus) > 1 ||
                        tw_inverse(value, modulus) == modular_inverse(value, modulus))
                << value << " " << modulus;
        }
    }
}

}  // namespace
}  // namespace tilewright
