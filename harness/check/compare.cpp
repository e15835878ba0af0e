#include "harness/check/compare.h"

#include <algorithm>
#include <cmath>
#include <future>
#include <numeric>

#include <fmt/ranges.h>

#include "problem/shapes.h"
#include "runtime/cpus.h"

namespace tilewright {
namespace {

// A step near `count / wanted` that shares no factor with any extent, so that it favours no row or channel.
int64_t sampling_step(int64_t count, int64_t wanted) {
    int64_t step = std::max<int64_t>(count / wanted, 1);
    while (step > 1 && std::gcd(step, count) != 1) {
        --step;
    }
    return step;
}

template <typename IsChosen>
Comparison compare_where(const Tensor &result, const Reference &reference, DataType type, Tolerance tolerance,
                         const IsChosen &is_chosen) {
    if (result.values.empty()) {
        return {};
    }
    const std::optional<Reference> closer = reference.following(result);
    const auto compare_range = [&](int64_t begin, int64_t end) {
        Comparison part;
        std::vector<int64_t> index = unflatten(begin, result.shape);
        for (int64_t flat = begin; flat < end; ++flat, advance(index, result.shape)) {
            if (is_chosen(flat)) {
                const float value = result.values[flat];
                const Allowance allowance(closer ? *closer : reference, index, type, tolerance);
                const std::optional<int64_t> whole =
                    result.wholes.empty() ? std::nullopt : allowance.exact_whole();
                if (whole) {
                    part.add(index, static_cast<double>(result.wholes[flat]), static_cast<double>(*whole),
                             result.wholes[flat] == *whole ? 0 : INFINITY);
                } else {
                    part.add(index, value, allowance.exact_value(), allowance.share_of(value));
                }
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
        whole.merge(part.get());
    }
    return whole;
}

}  // namespace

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

void Comparison::merge(const Comparison &other) {
    const Comparison before = *this;
    if (other.worst_share > worst_share) {
        *this = other;
    }
    compared = before.compared + other.compared;
    failures = before.failures + other.failures;
    largest_error = std::max(before.largest_error, other.largest_error);
    squared_errors = before.squared_errors + other.squared_errors;
}

double Comparison::rms_error() const {
    return std::sqrt(squared_errors / static_cast<double>(std::max<int64_t>(compared, 1)));
}

std::string Comparison::describe_failure() const {
    return fmt::format("{} of {} elements are wrong; [{}] is {}, not {}", failures, compared,
                       fmt::join(worst_index, ", "), element_text(worst_value), element_text(worst_expected));
}

std::string element_text(double value) {
    return fmt::format("{:.{}g}", value, value == std::trunc(value) ? 16 : 9);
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
        std::min(most_elements, count * most_flops / std::max(problem->flops(), most_flops));
    const int64_t step = sampling_step(std::ssize(result.values), static_cast<int64_t>(wanted) + 1);
    const double slack = fast_math_error * reference.typical_result();
    return compare_where(result, reference, problem->result_type(), tolerance, [&](int64_t flat) {
        const float value = result.values[flat];
        return !std::isfinite(value) || flat % step == 0 ||
               (witness != nullptr && std::abs(value - witness->values[flat]) > slack);
    });
}

Comparison compare_moments(const Tensor &found, const Moments &moments, const Tensor &result) {
    Comparison comparison;
    const int64_t members = result.shape[1] / moments.groups;
    auto value = found.values.begin();
    for (const int which : {0, 1}) {
        const Reference reference = moments_reference(moments, result, which);
        for (int64_t group = 0; group < result.shape[0] * moments.groups; ++group) {
            const Allowance allowance(reference, unflatten(group, reference.shape()), DataType::f32,
                                      Tolerance::summation);
            for (int64_t member = 0; member < members; ++member, ++value) {
                comparison.add(unflatten(value - found.values.begin(), found.shape), *value,
                               allowance.exact_value(), allowance.share_of(*value));
            }
        }
    }
    return comparison;
}

Comparison compare_results(const Tensor &result, const Tensor &expected, const Reference &reference,
                           DataType type, Tolerance tolerance) {
    Comparison comparison;
    std::vector<int64_t> index(result.shape.size());
    for (size_t flat = 0; flat < result.values.size(); ++flat, advance(index, result.shape)) {
        const auto value_in = [&](const Tensor &tensor) {
            return tensor.wholes.empty() ? tensor.values[flat] : static_cast<double>(tensor.wholes[flat]);
        };
        const double ours = value_in(result);
        const double theirs = value_in(expected);
        double share = 0;
        if (ours != theirs && !(std::isnan(ours) && std::isnan(theirs))) {
            const Allowance allowance(reference, index, type, tolerance);
            const double apart = std::abs(ours - theirs) / (2 * allowance.bound());
            share = std::isfinite(apart) && std::isfinite(allowance.bound())
                        ? apart
                        : std::max(allowance.share_of(ours), allowance.share_of(theirs));
        }
        comparison.add(index, ours, theirs, share);
    }
    return comparison;
}

}  // namespace tilewright
