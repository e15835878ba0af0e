#include "harness/check/check.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "harness/check/fills.h"
#include "harness/check/random_problem.h"
#include "problem/dynamic.h"
#include "problem/narrow_float.h"
#include "problem/text.h"
#include "support/digest.h"

namespace tilewright {
namespace {

bool have_same_bits(const KernelCall &a, const KernelCall &b) {
    return std::ranges::equal(a.result_bytes(), b.result_bytes()) &&
           std::ranges::equal(a.second_result_bytes(), b.second_result_bytes());
}

std::string second_output_failure(const KernelCall &call, const Problem &problem, const Operands &operands) {
    const std::optional<Tensor> output = call.second_result();
    if (!output) {
        return "";
    }
    const Comparison comparison = compare(*output, Reference(problem, operands, 1),
                                          problem->operands().back().type, Tolerance::summation);
    return comparison.failures > 0 ? "in the second output, " + comparison.describe_failure()
           : problem.as<Streaming>() != nullptr &&
                   !call.result_storage().gaps_are_untouched(call.second_result_bytes())
               ? "memory between the second output's elements was written"
               : "";
}

CheckReport check_on(const Problem &problem, const KernelFunctions &functions, const Operands &operands,
                     DataKind kind, Tolerance on_normal_data) {
    const KernelCall call(problem, functions, operands, Guard::before);
    const KernelCall serial_call(problem, functions, operands, Guard::after);
    const tw_context one_thread = context_with_threads(1);
    call.run();
    serial_call.run(&one_thread);

    const auto *convolution = problem.as<Convolution>();
    CheckReport report;
    report.errors = compare(call.result(), Reference(problem, operands), problem->result_type(),
                            tolerance_on(problem, operands, kind, on_normal_data));
    report.digest =
        digest_of({reinterpret_cast<const char *>(call.result_bytes().data()), call.result_bytes().size()});
    if (report.errors.failures > 0) {
        report.failure = report.errors.describe_failure();
    } else if (!have_same_bits(call, serial_call)) {
        report.failure = "one thread and all threads give different bits";
    } else if (!call.result_storage().unused_lanes_are_zero(call.result_bytes())) {
        report.failure = "the result's unused lanes are not zero";
    } else if (!call.result_storage().gaps_are_untouched(call.result_bytes())) {
        report.failure = "memory between the result's elements was written";
    } else if (convolution == nullptr) {
        report.failure = second_output_failure(call, problem, operands);
    } else if (const std::optional<Tensor> second = call.second_result()) {
        report.failure =
            second_result_failure(*convolution, operands, call.result(), *second,
                                  kind == DataKind::whole ? Tolerance::exact : Tolerance::summation);
    }
    return report;
}

// Overwrites one image at a time, with each value that may make a kernel take another path, and looks at the
// bits of the other images' results.
std::string batch_failure(const Problem &problem, const KernelFunctions &functions, const Operands &normal) {
    const int64_t images = normal.source.shape.front();
    if (problem.as<Convolution>() == nullptr || !problem->packs_weights() || !is_floating(problem->dtype) ||
        images == 1) {
        return "";
    }
    const Tensor before = KernelCall(problem, functions, normal).fresh_result();
    const int64_t image_sources = std::ssize(normal.source.values) / images;
    const int64_t image_results = std::ssize(before.values) / images;
    const auto largest = static_cast<float>(largest_value(problem->dtype));
    for (const auto &[image, value] : {std::pair<int64_t, float>(0, NAN),
                                       {images - 1, -largest},
                                       {images / 2, 0},
                                       {0, from_bits(1, problem->dtype)}}) {
        Operands operands = normal;
        std::fill_n(operands.source.values.begin() + image * image_sources, image_sources, value);
        const Tensor after = KernelCall(problem, functions, operands).fresh_result();
        for (int64_t i = 0; i < std::ssize(after.values); ++i) {
            if (std::bit_cast<uint32_t>(after.values[i]) != std::bit_cast<uint32_t>(before.values[i]) &&
                i / image_results != image) {
                return fmt::format("filling image {} with {:.3g} changes the bits of image {}", image, value,
                                   i / image_results);
            }
        }
    }
    return "";
}

}  // namespace

std::string second_result_failure(const Convolution &convolution, const Operands &operands,
                                  const Tensor &result, const Tensor &second, Tolerance tolerance) {
    if (const std::optional<Moments> &moments = convolution.fusion.moments) {
        const Comparison comparison = compare_moments(second, *moments, result);
        return comparison.failures > 0 ? "in the moments, " + comparison.describe_failure() : "";
    }
    const Reference reference = bias_gradient_reference(convolution, operands);
    const Comparison comparison =
        compare({reference.shape(), second.values}, reference, convolution.bias_type(), tolerance);
    return comparison.failures > 0 ? "in the bias gradient, " + comparison.describe_failure() : "";
}

std::string bias_gradient_failure(const KernelCall &call, const Problem &problem, const Operands &operands,
                                  Tolerance tolerance) {
    const std::optional<Tensor> sums = call.second_result();
    if (!sums || !problem->is_weight_gradient()) {
        return "";
    }
    return second_result_failure(problem.get<Convolution>(), operands, call.result(), *sums, tolerance);
}

CheckReport check_kernel(const Problem &problem, const KernelFunctions &functions, const Promise &promise,
                         uint64_t seed) {
    const Operands normal = random_operands(problem, Fill::unit_normal, seed);
    CheckReport report;
    for (const NamedFill &fill : fills_for(problem, promise.on_normal_data)) {
        const CheckReport on_fill =
            check_on(problem, functions, fill.operands(problem, normal, promise.tile_ratio, seed), fill.kind,
                     promise.on_normal_data);
        if (fill.kind == DataKind::normal) {
            report = on_fill;
        }
        if (!on_fill.failure.empty()) {
            report.failure = fmt::format("on {}, {}", fill.name, on_fill.failure);
            return report;
        }
    }
    report.failure = batch_failure(problem, functions, normal);
    return report;
}

CheckReport check_at_each_size(const Problem &problem, const LoadAtSizes &load, const Promise &promise,
                               uint64_t seed) {
    constexpr size_t sizes = 8;
    CheckReport report = check_kernel(problem, load(problem), promise, seed);
    Dice dice(seed);
    for (const Problem &other : other_sizes(problem, dice, report.failure.empty() ? sizes : 0)) {
        if (const std::string failure = check_kernel(other, load(other), promise, seed).failure;
            !failure.empty()) {
            report.failure = fmt::format("as {}: {}", to_text(typical(other)), failure);
            break;
        }
    }
    return report;
}

}  // namespace tilewright
