#include "harness/check.h"

#include <algorithm>
#include <cmath>
#include <future>
#include <numeric>

#include <fmt/ranges.h>

#include "problem/narrow_float.h"
#include "runtime/cpus.h"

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
    const int64_t compared = into.compared + other.compared;
    const int64_t failures = into.failures + other.failures;
    if (other.worst_share > into.worst_share) {
        into = other;
    }
    into.compared = compared;
    into.failures = failures;
}

// A step near `count / wanted` that shares no factor with any extent, so that it favours no row or channel.
int64_t sampling_step(int64_t count, int64_t wanted) {
    int64_t step = std::max<int64_t>(count / wanted, 1);
    while (std::gcd(step, count) != 1) {
        --step;
    }
    return step;
}

}  // namespace

Tolerance tolerance_of(const Plan &plan) {
    return plan.algorithm == Algorithm::winograd ? Tolerance::transform : Tolerance::summation;
}

void Comparison::add(const std::vector<int64_t> &index, double value, double expected, double share) {
    ++compared;
    failures += share > 1 ? 1 : 0;
    if (share > worst_share) {
        *this = {compared, failures, share, index, value, expected};
    }
}

std::string Comparison::describe_failure() const {
    return fmt::format("{} of {} elements are wrong; [{}] is {:.9g}, not {:.9g}", failures, compared,
                       fmt::join(worst_index, ", "), worst_value, worst_expected);
}

Comparison compare(const Tensor &result, const Reference &reference, DataType type, Tolerance tolerance,
                   int64_t most_elements) {
    const int64_t count = std::ssize(result.values);
    const int64_t step = sampling_step(count, most_elements);
    const auto compare_range = [&](int64_t begin, int64_t end) {
        Comparison part;
        std::vector<int64_t> index = unflatten(begin, result.shape);
        for (int64_t flat = begin, sample = begin; flat < end; ++flat, advance(index, result.shape)) {
            const float value = result.values[flat];
            if (flat == sample) {
                sample += step;
            } else if (std::isfinite(value)) {
                continue;
            }
            const Exact exact = reference.at(index);
            part.add(index, value, exact.value, share_of_bound(value, exact, reference, type, tolerance));
        }
        return part;
    };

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
        report.worst_share = comparison.worst_share;
        if (comparison.failures > 0) {
            report.failure = fmt::format("on {}, {}", integers ? "small integers" : "normal data",
                                         comparison.describe_failure());
        } else if (!std::ranges::equal(call.result_bytes(), serial_call.result_bytes())) {
            report.failure = "one thread and all threads give different bits";
        } else if (!call.result_storage().unused_lanes_are_zero(call.result_bytes())) {
            report.failure = "the result's unused lanes are not zero";
        }
        if (!report.failure.empty()) {
            break;
        }
    }
    return report;
}

}  // namespace tilewright
