#include "harness/check/check.h"

#include <algorithm>
#include <cmath>
#include <future>
#include <numeric>

#include <fmt/ranges.h>

#include "harness/check/random_problem.h"
#include "problem/dynamic.h"
#include "problem/narrow_float.h"
#include "problem/shapes.h"
#include "problem/text.h"
#include "runtime/cpus.h"
#include "support/digest.h"

namespace tilewright {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

bool is_same(double a, double b) {
    return a == b || (std::isnan(a) && std::isnan(b));
}

double error_bound(const Exact &exact, const Reference &reference, DataType type, Tolerance tolerance) {
    constexpr double epsilon = std::numeric_limits<float>::epsilon();
    constexpr double underflow = std::numeric_limits<float>::denorm_min();
    const auto terms = static_cast<double>(exact.terms);
    const double in_sum = tolerance == Tolerance::transform
                              ? fast_math_error * reference.typical_result()
                              : epsilon * (1 + std::sqrt(terms)) * exact.magnitude + terms * underflow;
    const double unrounded = exact.gain * in_sum + exact.own_roundings * epsilon * std::abs(exact.value);
    return unrounded + unit_in_last_place(std::abs(exact.value) + unrounded, type) / 2;
}

// Above 1, the element is wrong.
double share_of_bound(double value, const Exact &exact, const Reference &reference, DataType type,
                      Tolerance tolerance) {
    const double rounded = round_to(exact.value, type);
    const bool transformed = tolerance == Tolerance::transform;
    if (transformed && !std::isfinite(rounded)) {
        return std::isfinite(value) ? infinity : 0;
    }
    const bool sum_is_exact = tolerance == Tolerance::exact || exact.terms <= 1;
    if (!transformed && ((sum_is_exact && exact.own_roundings == 0) || !std::isfinite(rounded))) {
        return is_same(value, rounded) ? 0 : infinity;
    }
    const double error = std::abs(value - exact.value);
    return std::isnan(error) ? infinity : error / error_bound(exact, reference, type, tolerance);
}

void merge(Comparison &into, const Comparison &other) {
    const Comparison before = into;
    if (other.worst_share > into.worst_share) {
        into = other;
    }
    into.compared = before.compared + other.compared;
    into.failures = before.failures + other.failures;
    into.largest_error = std::max(before.largest_error, other.largest_error);
    into.squared_errors = before.squared_errors + other.squared_errors;
}

// A step near `count / wanted` that shares no factor with any extent, so that it favours no row or channel.
int64_t sampling_step(int64_t count, int64_t wanted) {
    int64_t step = std::max<int64_t>(count / wanted, 1);
    while (std::gcd(step, count) != 1) {
        --step;
    }
    return step;
}

template <typename IsChosen>
Comparison compare_where(const Tensor &result, const Reference &reference, DataType type, Tolerance tolerance,
                         const IsChosen &is_chosen) {
    const auto compare_range = [&](int64_t begin, int64_t end) {
        Comparison part;
        for (int64_t flat = begin; flat < end; ++flat) {
            if (is_chosen(flat)) {
                const std::vector<int64_t> index = unflatten(flat, result.shape);
                const float value = result.values[flat];
                const Exact exact = reference.at(index);
                part.add(index, value, exact.value, share_of_bound(value, exact, reference, type, tolerance));
            }
        }
        return part;
    };

    const int64_t count = std::ssize(result.values);
    const int threads = tw_usable_cpus();
    std::vector<std::future<Comparison>> parts;
    parts.reserve(threads);
    for (int i = 0; i < threads; ++i) {
        parts.push_back(
            std::async(std::launch::async, compare_range, count * i / threads, count * (i + 1) / threads));
    }
    Comparison whole;
    for (auto &part : parts) {
        merge(whole, part.get());
    }
    return whole;
}

}  // namespace

Tolerance tolerance_of(const Plan &plan) {
    return plan.is_winograd() ? Tolerance::transform : Tolerance::summation;
}

void Comparison::add(const std::vector<int64_t> &index, double value, double expected, double share) {
    ++compared;
    failures += share > 1 ? 1 : 0;
    if (share > worst_share) {
        *this = {compared, failures, share, index, value, expected, largest_error, squared_errors};
    }
    if (const double error = std::abs(value - expected); std::isfinite(error)) {
        largest_error = std::max(largest_error, error);
        squared_errors += error * error;
    }
}

double Comparison::rms_error() const {
    return std::sqrt(squared_errors / static_cast<double>(std::max<int64_t>(compared, 1)));
}

std::string Comparison::describe_failure() const {
    return fmt::format("{} of {} elements are wrong; [{}] is {:.9g}, not {:.9g}", failures, compared,
                       fmt::join(worst_index, ", "), worst_value, worst_expected);
}

Comparison compare(const Tensor &result, const Reference &reference, DataType type, Tolerance tolerance) {
    return compare_where(result, reference, type, tolerance, [](int64_t /*flat*/) { return true; });
}

Comparison compare_sample(const Tensor &result, const Reference &reference, const Problem &problem,
                          Tolerance tolerance, const Tensor *witness) {
    constexpr double most_flops = 1e8;
    constexpr double most_elements = 3e5;
    const auto count = static_cast<double>(result.values.size());
    const double wanted =
        std::min(most_elements, count * most_flops / std::max(flop_count(problem), most_flops));
    const int64_t step = sampling_step(std::ssize(result.values), static_cast<int64_t>(wanted) + 1);
    const double slack = fast_math_error * reference.typical_result();
    return compare_where(result, reference, problem.dtype, tolerance, [&](int64_t flat) {
        const float value = result.values[flat];
        return !std::isfinite(value) || flat % step == 0 ||
               (witness != nullptr && std::abs(value - witness->values[flat]) > slack);
    });
}

Comparison compare_results(const Tensor &result, const Tensor &expected, const Reference &reference,
                           DataType type, Tolerance tolerance) {
    Comparison comparison;
    std::vector<int64_t> index(result.shape.size());
    for (size_t flat = 0; flat < result.values.size(); ++flat, advance(index, result.shape)) {
        const double ours = result.values[flat];
        const double theirs = expected.values[flat];
        double share = 0;
        if (!is_same(ours, theirs)) {
            share =
                std::abs(ours - theirs) / (2 * error_bound(reference.at(index), reference, type, tolerance));
        }
        comparison.add(index, ours, theirs, std::isnan(share) ? infinity : share);
    }
    return comparison;
}

std::string bias_gradient_failure(const KernelCall &call, const Problem &problem, const Operands &operands,
                                  Tolerance tolerance) {
    const std::optional<Tensor> sums = call.grad_bias();
    if (!sums) {
        return "";
    }
    const Reference reference = bias_gradient_reference(problem, operands);
    const Comparison comparison =
        compare({reference.shape(), sums->values}, reference, problem.bias_type(), tolerance);
    return comparison.failures > 0 ? "in the bias gradient, " + comparison.describe_failure() : "";
}

CheckReport check_kernel(const Problem &problem, const KernelFunctions &functions, Tolerance tolerance,
                         uint64_t seed) {
    CheckReport report;
    for (const Fill fill : {Fill::small_integers, Fill::unit_normal}) {
        const bool integers = fill == Fill::small_integers;
        const Operands operands = random_operands(problem, fill, seed);
        const KernelCall call(problem, functions, operands, Guard::before);
        const KernelCall serial_call(problem, functions, operands, Guard::after);
        const tw_context one_thread = context_with_threads(1);
        call.run();
        serial_call.run(&one_thread);

        const Comparison comparison =
            compare(call.result(), Reference(problem, operands), problem.dtype,
                    integers && tolerance != Tolerance::transform ? Tolerance::exact : tolerance);
        report.errors = comparison;
        report.digest = digest_of(
            {reinterpret_cast<const char *>(call.result_bytes().data()), call.result_bytes().size()});
        if (comparison.failures > 0) {
            report.failure = fmt::format("on {}, {}", integers ? "small integers" : "normal data",
                                         comparison.describe_failure());
        } else if (!std::ranges::equal(call.result_bytes(), serial_call.result_bytes()) ||
                   !std::ranges::equal(call.grad_bias_bytes(), serial_call.grad_bias_bytes())) {
            report.failure = "one thread and all threads give different bits";
        } else if (!call.result_storage().unused_lanes_are_zero(call.result_bytes())) {
            report.failure = "the result's unused lanes are not zero";
        } else {
            report.failure = bias_gradient_failure(call, problem, operands,
                                                   integers ? Tolerance::exact : Tolerance::summation);
        }
        if (!report.failure.empty()) {
            break;
        }
    }
    return report;
}

CheckReport check_at_each_size(const Problem &problem,
                               const std::function<KernelFunctions(const Problem &)> &load,
                               Tolerance tolerance, uint64_t seed) {
    constexpr size_t sizes = 8;
    CheckReport report = check_kernel(problem, load(problem), tolerance, seed);
    Dice dice(seed);
    for (const Problem &other : other_sizes(problem, dice, report.failure.empty() ? sizes : 0)) {
        if (const std::string failure = check_kernel(other, load(other), tolerance, seed).failure;
            !failure.empty()) {
            report.failure = fmt::format("as {}: {}", to_text(typical(other)), failure);
            break;
        }
    }
    return report;
}

}  // namespace tilewright
