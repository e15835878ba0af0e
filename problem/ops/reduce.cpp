#include "problem/ops/reduce.h"

#include <cmath>

#include "problem/dynamic.h"
#include "problem/operands.h"
#include "problem/validate.h"

namespace tilewright {
namespace {

constexpr auto reduction_words = std::to_array<Spelling<Reduce::Kind>>({
    {"sum", Reduce::sum},
    {"mean", Reduce::mean},
    {"product", Reduce::product},
    {"max", Reduce::max},
    {"min", Reduce::min},
    {"l1", Reduce::l1},
    {"l2", Reduce::l2},
    {"sum_square", Reduce::sum_square},
    {"log_sum", Reduce::log_sum},
    {"log_sum_exp", Reduce::log_sum_exp},
    {"argmax", Reduce::argmax},
    {"argmin", Reduce::argmin},
    {"argmax_last", Reduce::argmax_last},
    {"argmin_last", Reduce::argmin_last},
    {"inverse_rms", Reduce::inverse_rms},
    {"moments", Reduce::moments},
    {"softmax", Reduce::softmax},
});

}  // namespace

void Reduce::visit_own(Keys &keys) {
    const auto read_axes = [&](std::string_view text) {
        axes = parse_integers(text);
        for (int64_t &axis : axes) {
            axis += axis < 0 && -axis <= std::ssize(input) ? std::ssize(input) : 0;
        }
        std::ranges::sort(axes);
    };
    keys.key({"axes", "", read_axes, [&] { return joined(keys.number_texts(axes)); }, "2,3"});
    keys.key({"kind", "", [&](std::string_view word) { kind = value_for(word, reduction_words, "value"); },
              [&] { return std::string(word_for(kind, reduction_words)); }, "mean"});
    keys.real("epsilon", epsilon);
}

void Reduce::check_own() const {
    require(*this, axes.front() >= 0 && axes.back() < std::ssize(input), "axes",
            fmt::format("the input's axes are 0 to {}", input.size() - 1));
    require(*this, std::ranges::adjacent_find(axes) == axes.end(), "axes", "an axis is repeated");
    require(*this, !finds_index() || axes.size() == 1, "axes", "an index is found along one axis");
    require(*this, !finds_index() || output_type >= DataType::i32, "output_dtype", "an index is i32 or i64");
    require(*this, has_epsilon() || epsilon == 0, "epsilon", "only moments and inverse_rms take one");
    require(*this, std::isfinite(epsilon) && epsilon >= 0, "epsilon", "must be finite, and not negative");
}

Sizes Reduce::output_sizes() const {
    Sizes output = SizeOf(*this)(input);
    for (const int64_t axis : axes) {
        output[axis] = 1;
    }
    return output;
}

std::vector<Operand> Reduce::operands() const {
    std::vector<Operand> all = Streaming::operands();
    if (has_second_output()) {
        Operand &second = all.emplace_back(Operand(all.back()));
        second.name = "second_output";
        second.role = Role::second_result;
    }
    return all;
}

std::optional<float> Reduce::result_of_nothing() const {
    if (kind == mean || finds_index()) {
        return std::nullopt;
    }
    const bool is_least =
        kind == max ? output_type != DataType::boolean : kind == log_sum || kind == log_sum_exp;
    return serves_a_norm()   ? NAN
           : is_least        ? -INFINITY
           : kind == min     ? INFINITY
           : kind == product ? 1.0F
                             : 0.0F;
}

std::vector<AxisReading> Reduce::readings() const {
    std::vector<AxisReading> all(input.size());
    for (const int64_t axis : axes) {
        all[axis].is_reduced = true;
    }
    return all;
}

}  // namespace tilewright
