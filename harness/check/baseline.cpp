#include "harness/check/baseline.h"

#include "problem/text.h"
#include "support/json_reading.h"
#include "support/refusal.h"
#include "support/words.h"

namespace tilewright {
namespace {

// Another order of the same sums moves the two figures by less than this.
constexpr double rms_growth = 1.1;
constexpr double largest_growth = 1.5;

Figures read_figures(const Json &json) {
    return {parse_problem(read_string(field_of(json, "problem"), "problem")),
            read_size(field_of(json, "max_error"), "max_error"),
            read_size(field_of(json, "rms_error"), "rms_error"),
            read_string(field_of(json, "digest"), "digest")};
}

}  // namespace

std::string to_json_text(const Baseline &baseline) {
    Json json = {{"version", baseline_format_version}, {"seed", baseline.seed}, {"cpu", baseline.cpu}};
    for (const auto &[name, figures] : baseline.kernels) {
        json["kernels"][name] = {{"problem", to_text(figures.problem)},
                                 {"max_error", figures.largest_error},
                                 {"rms_error", figures.rms_error},
                                 {"digest", figures.digest}};
    }
    return json_text(json) + '\n';
}

Baseline parse_baseline(std::string_view text) {
    const Json json = parse_object(text);
    check_version(json, baseline_format_version);
    if (!field_of(json, "kernels").is_object() || !field_of(json, "seed").is_number_unsigned()) {
        refuse("a baseline's 'kernels' is an object, and its 'seed' a whole number");
    }
    Baseline baseline = {json["seed"].get<uint64_t>(), read_string(field_of(json, "cpu"), "cpu"), {}};
    for (const auto &item : json["kernels"].items()) {
        baseline.kernels[item.key()] =
            refusing_at(excerpt(item.key()), [&] { return read_figures(item.value()); });
    }
    return baseline;
}

Verdict judge(const Baseline &baseline, const std::string &name, const Figures &now) {
    const auto found = baseline.kernels.find(name);
    if (found == baseline.kernels.end()) {
        return {Verdict::unrecorded, "the baseline does not have it; record that again"};
    }
    const Figures &before = found->second;
    if (with_math(before.problem, Math::fast) != with_math(now.problem, Math::fast)) {
        return {Verdict::unrecorded,
                fmt::format("the baseline has it as {}; record that again", to_text(before.problem))};
    }
    const std::string errors =
        fmt::format("RMS error {:.3g}, was {:.3g}; largest {:.3g}, was {:.3g}", now.rms_error,
                    before.rms_error, now.largest_error, before.largest_error);
    if (now.rms_error > rms_growth * before.rms_error ||
        now.largest_error > largest_growth * before.largest_error) {
        return {Verdict::grown, "the error has grown: " + errors};
    }
    return now.digest == before.digest ? Verdict{Verdict::same, "same bits"}
                                       : Verdict{Verdict::changed_bits, "the bits have changed: " + errors};
}

}  // namespace tilewright
