#include "problem/validate_streaming.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "problem/dynamic.h"
#include "problem/operands.h"
#include "problem/streaming_sizes.h"
#include "problem/streaming_text.h"
#include "problem/validate.h"

namespace tilewright {
namespace {

class StreamingValidator {
public:
    explicit StreamingValidator(const Problem &problem) : problem_(problem) {
        for (const auto &[key, value] : streaming_settings(problem)) {
            texts_[key] = excerpt(value);
        }
    }

    void run() {
        check_numbers();
        if (const auto *elementwise = std::get_if<Elementwise>(&problem_.details)) {
            check(*elementwise);
        } else if (const auto *reduction = std::get_if<Reduce>(&problem_.details)) {
            check(*reduction);
        } else {
            check(std::get<Pool>(problem_.details));
        }
        for (const Operand &operand : call_operands(problem_)) {
            if (greater(operand.elements, product_of(operand.shape)) > max_flat_elements) {
                refuse("{} is too large; it may hold and span at most {} elements", operand.name,
                       max_flat_elements);
            }
            if (operand.role == Role::result) {
                check_elements_are_distinct(operand);
            }
        }
    }

private:
    void require(bool holds, std::string_view key, std::string_view rule) {
        if (!holds) {
            refuse("{}={}: {}", key, texts_[key], rule);
        }
    }

    void check_numbers() {
        for (const Slot slot : streaming_slots(problem_)) {
            const int64_t number = number_at(problem_, slot);
            const int64_t least = least_streaming_number(problem_, slot);
            require(number >= least && number <= max_axis_extent,
                    slot.key == Slot::input_strides    ? "input_strides"
                    : slot.key == Slot::output_strides ? "output_strides"
                    : slot.key == Slot::map            ? "map"
                                                       : "steps",
                    fmt::format("{} is not between {} and {}", number, least, max_axis_extent));
        }
    }

    void check(const Elementwise &elementwise) {
        require(std::ranges::count(elementwise.map, MapKind::gather, &AxisMap::kind) <= 1, "map",
                "only one axis may be gathered");
        require(std::ranges::count(elementwise.map, MapKind::linear, &AxisMap::kind) <= most_linear_axes,
                "map", fmt::format("at most {} axes may be linear", most_linear_axes));
        for (const StepOperand &operand : elementwise.chain.operands) {
            const bool has_channels =
                operand.kind == StepOperand::channel || operand.kind == StepOperand::image_channel;
            require(!has_channels || problem_.input.size() > 1, "steps",
                    "the channels are axis 1, and the input has only one axis");
        }
    }

    void check(const Reduce &reduction) {
        const Shape &axes = reduction.axes;
        require(axes.front() >= 0 && axes.back() < std::ssize(problem_.input), "axes",
                fmt::format("the input's axes are 0 to {}", problem_.input.size() - 1));
        require(std::ranges::adjacent_find(axes) == axes.end(), "axes", "an axis is repeated");
        require(!reduction.finds_index() || axes.size() == 1, "axes", "an index is found along one axis");
        require(!reduction.finds_index() || reduction.output_type >= DataType::i32, "output_dtype",
                "an index is i32 or i64");
        require(reduction.has_epsilon() || reduction.epsilon == 0, "epsilon",
                "only moments and inverse_rms take one");
        require(std::isfinite(reduction.epsilon) && reduction.epsilon >= 0, "epsilon",
                "must be finite, and not negative");
    }

    void check(const Pool &pool) {
        int64_t taps = 1;
        for (size_t i = 0; i < pool.axes.size(); ++i) {
            const PoolAxis &axis = pool.axes[i];
            check_range("kernel", texts_["kernel"], std::array{axis.kernel}, 1);
            check_range("stride", texts_["stride"], std::array{axis.stride}, 1);
            check_range("dilation", texts_["dilation"], std::array{axis.dilation}, 1);
            check_range("padding", texts_["padding"], std::array{axis.padding_begin, axis.padding_end}, 0);
            const int64_t padded = axis.padding_begin + problem_.input[i + 2] + axis.padding_end;
            taps = saturating_multiply(taps, axis.kernel);
            require(std::max(taps, axis.window()) <= max_axis_extent, "kernel", "too large");
            require(padded <= max_axis_extent, "padding", "too large");
            require(std::max(axis.padding_begin, axis.padding_end) < axis.window(), "padding",
                    fmt::format("must be smaller than the window, which spans {}", axis.window()));
            require(pooled_extent(problem_.input[i + 2], axis, pool.ceil_mode) > 0, "kernel",
                    fmt::format("the window spans {}, which is larger than the padded input of {}",
                                axis.window(), padded));
        }
    }

    // Taken from the smallest stride up, each axis must step over all that the ones before it span.
    void check_elements_are_distinct(const Operand &output) {
        std::multimap<int64_t, int64_t> extents_by_stride;
        for (size_t axis = 0; axis < output.shape.size(); ++axis) {
            extents_by_stride.emplace(std::abs(int64_t{output.strides[axis]}), output.shape[axis]);
        }
        int64_t span = 1;
        for (const auto &[stride, extent] : extents_by_stride) {
            require(extent == 1 || stride >= span, "output_strides", "the output's axes overlap");
            span += (extent - 1) * stride;
        }
    }

    const Problem &problem_;
    std::map<std::string_view, std::string> texts_;
};

}  // namespace

void validate_streaming(const Problem &problem) {
    StreamingValidator(problem).run();
}

}  // namespace tilewright
