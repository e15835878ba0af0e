#include "problem/dynamic.h"

#include <algorithm>

#include "problem/size.h"
#include "problem/streaming_sizes.h"
#include "problem/text.h"
#include "problem/validate.h"
#include "support/refusal.h"

namespace tilewright {
namespace {

int64_t &place_of(Problem &problem, Slot slot) {
    switch (slot.key) {
    case Slot::input: return problem.input[slot.index];
    case Slot::weight: return problem.weight[slot.index];
    case Slot::stride: return problem.stride[slot.index];
    case Slot::padding:
        return slot.index % 2 == 0 ? problem.padding[slot.index / 2].begin
                                   : problem.padding[slot.index / 2].end;
    case Slot::output_padding: return problem.output_padding[slot.index];
    case Slot::dilation: return problem.dilation[slot.index];
    case Slot::groups: return problem.groups;
    default: return streaming_number_at(problem, slot);
    }
}

Slot linked_weight_axis(const Problem &problem) {
    return {Slot::weight, problem.op == Op::conv_transpose ? 0 : 1};
}

std::string axis_name(const Problem &problem, int axis) {
    constexpr std::array from_last = {"width", "height", "depth"};
    const int rank = static_cast<int>(problem.input.size());
    if (rank > 5) {
        return fmt::format("extent_{}", axis);
    }
    return rank < 3 || axis > 1 ? from_last.at(rank - 1 - axis) : axis == 0 ? "batch" : "channels";
}

std::string field_name(const Problem &problem, Slot slot) {
    const int first = problem.is_pad() ? 0 : 2;
    switch (slot.key) {
    case Slot::input: return axis_name(problem, slot.index);
    case Slot::weight:
        return slot.index > 1    ? "kernel_" + axis_name(problem, slot.index)
               : slot.index == 0 ? "out_channels"
                                 : "out_channels_per_group";
    case Slot::stride: return "stride_" + axis_name(problem, first + slot.index);
    case Slot::padding:
        return "padding_" + axis_name(problem, first + slot.index / 2) +
               (slot.index % 2 == 0 ? "_begin" : "_end");
    case Slot::output_padding: return "output_padding_" + axis_name(problem, first + slot.index);
    case Slot::dilation: return "dilation_" + axis_name(problem, first + slot.index);
    case Slot::groups: return "groups";
    default: return streaming_field_name(problem, slot);
    }
}

// The problem has yet to be validated, so each number that is read is first brought within the limits.
class Guesser {
public:
    explicit Guesser(Problem &problem) : problem_(problem) {}

    bool is_bare(Slot slot) const { return problem_.dynamic.contains(slot) && !problem_.dynamic.at(slot); }

    int64_t size(Slot slot) const {
        return std::clamp<int64_t>(number_at(problem_, slot), 1, max_axis_extent);
    }

    // Gives a bare `?` this value, and returns the number that the slot then holds.
    int64_t guess(Slot slot, int64_t value) const {
        if (is_bare(slot)) {
            number_at(problem_, slot) = value;
        }
        return std::clamp(number_at(problem_, slot), -max_axis_extent, max_axis_extent);
    }

    void guess_channels() const {
        constexpr int64_t ample = 256;
        const Slot channels = {Slot::input, 1};
        const Slot rows = {Slot::weight, 0};
        const Slot columns = {Slot::weight, 1};
        const bool transposed = problem_.op == Op::conv_transpose;
        const bool is_depthwise = !is_bare(columns) && size(columns) == 1;
        guess({Slot::groups}, !transposed && !is_bare(channels) && !is_bare(columns)
                                  ? size(channels) / size(columns)
                              : !is_depthwise      ? 1
                              : !is_bare(rows)     ? size(rows)
                              : !is_bare(channels) ? size(channels)
                                                   : ample);
        const int64_t groups = size({Slot::groups});
        const Slot linked = linked_weight_axis(problem_);
        guess(channels, is_bare(linked) ? round_up(ample, groups) : size(linked) * (transposed ? 1 : groups));
        guess(linked, size(channels) / (transposed ? 1 : groups));
        guess(transposed ? columns : rows, transposed                   ? ceil_div(ample, groups)
                                           : is_depthwise && groups > 1 ? groups
                                                                        : round_up(ample, groups));
    }

    // Extents are primes, so that no tiling looks better for dividing them.
    void guess_axis(int axis) const {
        constexpr std::array<std::array<int64_t, 5>, 5> extents = {
            {{65521}, {251, 251}, {1, 61, 2999}, {1, 61, 59, 59}, {1, 61, 11, 29, 29}}};
        const Slot input = {Slot::input, axis};
        const int index = axis - (problem_.is_pad() ? 0 : 2);
        int64_t least = 1;
        if (const auto *pool = std::get_if<Pool>(&problem_.details); pool != nullptr && index >= 0) {
            least = saturating_multiply(pool->axes[index].kernel, pool->axes[index].dilation);
        } else if (!problem_.is_streaming() && index >= 0) {
            const int64_t room = is_bare(input) || size(input) > 2 ? 1 : 0;
            const int64_t before = guess({Slot::padding, 2 * index}, room);
            const int64_t after = guess({Slot::padding, 2 * index + 1}, room);
            least = std::abs(before) + std::abs(after) + 1;
            if (!problem_.is_pad()) {
                guess({Slot::stride, index}, guess({Slot::output_padding, index}, 0) + 1);
                least += (guess({Slot::weight, axis}, 1 + 2 * room) - 1) * guess({Slot::dilation, index}, 1);
            }
        }
        const size_t rank = problem_.input.size();
        guess(input, std::max(rank <= extents.size() ? extents[rank - 1][axis] : 5, least));
    }

private:
    Problem &problem_;
};

}  // namespace

std::vector<Slot> slots_of(const Problem &problem) {
    std::vector<Slot> slots;
    for (const auto &[key, count] : {std::pair(Slot::input, problem.input.size()),
                                     {Slot::weight, problem.weight.size()},
                                     {Slot::stride, problem.stride.size()},
                                     {Slot::padding, 2 * problem.padding.size()},
                                     {Slot::output_padding, problem.output_padding.size()},
                                     {Slot::dilation, problem.dilation.size()},
                                     {Slot::groups, problem.is_convolution() ? 1 : 0}}) {
        for (size_t index = 0; index < count; ++index) {
            slots.push_back({key, static_cast<int>(index)});
        }
    }
    if (problem.is_streaming()) {
        std::ranges::copy(streaming_slots(problem), std::back_inserter(slots));
    }
    return slots;
}

int64_t &number_at(Problem &problem, Slot slot) {
    return place_of(problem, slot);
}
int64_t number_at(const Problem &problem, Slot slot) {
    return place_of(const_cast<Problem &>(problem), slot);
}

void guess_typical_numbers(Problem &problem) {
    const Guesser guesser(problem);
    if (problem.is_convolution()) {
        guesser.guess_channels();
    }
    for (int axis = 0; axis < std::ssize(problem.input); ++axis) {
        if (!problem.is_convolution() || axis != 1) {
            guesser.guess_axis(axis);
        }
    }
}

Problem typical(Problem problem) {
    problem.dynamic.clear();
    return problem;
}

Problem planned_as(const Problem &problem) {
    Problem planned = problem.is_streaming() ? problem : typical(problem);
    for (int i = 0; i < problem.spatial_rank(); ++i) {
        if (problem.dynamic.contains({Slot::input, i + 2})) {
            const ConvAxis axis = problem.axis(i);
            const int64_t two_windows =
                problem.op == Op::conv_transpose
                    ? 2
                    : axis.window() + axis.stride - (axis.padded_input() - axis.input);
            planned.input[i + 2] = std::max({problem.input[i + 2], two_windows, int64_t{2}});
        }
    }
    return planned;
}

Problem at_sizes(const Problem &dynamic, const Problem &sized) {
    Problem moved = dynamic;
    for (auto &[slot, is_hinted] : moved.dynamic) {
        if (sized.op == dynamic.op && slots_of(sized) == slots_of(dynamic)) {
            number_at(moved, slot) = number_at(sized, slot);
            is_hinted = true;
        }
    }
    if (to_text(typical(moved)) != to_text(sized)) {
        refuse("the kernel is for \"{}\", which \"{}\" does not match", to_text(dynamic), to_text(sized));
    }
    validate(moved);
    return moved;
}

bool has_dynamic_window(const Problem &problem) {
    return problem.is_convolution() && std::ranges::any_of(problem.dynamic, [](const auto &entry) {
               const Slot slot = entry.first;
               return slot.key == Slot::weight ? slot.index > 1
                                               : slot.key != Slot::input && slot.key != Slot::groups;
           });
}

std::vector<ShapeField> shape_fields(const Problem &problem) {
    std::vector<ShapeField> fields;
    for (const auto &[slot, is_hinted] : problem.dynamic) {
        const bool is_position = slot.key == Slot::output_padding ||
                                 (slot.key == Slot::input && slot.index != 1) ||
                                 (slot.key == Slot::padding && problem.op == Op::conv);
        if (slot != linked_weight_axis(problem)) {
            fields.push_back({field_name(problem, slot), number_at(problem, slot), slot,
                              !is_position && problem.packs_weights()});
        }
    }
    if (has_dynamic_window(problem)) {
        for (const char *name : {"tile_rows", "tile_columns", "tile_channels"}) {
            fields.push_back({name, 0, std::nullopt});
        }
    }
    return fields;
}

}  // namespace tilewright
