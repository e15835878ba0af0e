#include "schedules/tiling/ascend/admission.h"

#include <algorithm>
#include <array>
#include <limits>

#include "problem/layout.h"
#include "problem/text.h"
#include "problem/vocabulary.h"
#include "support/integers.h"

namespace tilewright::ascend {
namespace {

// Unvalidated numbers have up to 60 bits, so their products need more than 64.
__extension__ using Wide = __int128;

// The widths of the fields of the Load3D instruction, which unfolds a plane on its way from L1 to L0.
constexpr int64_t most_plane_stride = 63;
constexpr int64_t most_depth_stride = 255;
constexpr int64_t most_dilation = 255;
constexpr int64_t most_pad = 255;
constexpr int64_t most_kernel = 511;
constexpr int64_t most_window_elements = 65535;

Wide window(const ConvAxis &axis) {
    return Wide{axis.kernel - 1} * axis.dilation + 1;
}

// Returns the number of windows along the axis, which is zero if none fits.
Wide windows(const ConvAxis &axis) {
    const Wide slack = axis.padded_input() - window(axis);
    return slack < 0 ? 0 : slack / axis.stride + 1;
}

// Checks the rules for one problem. Most apply to every axis, or to the two axes of a plane.
class Rules {
public:
    explicit Rules(const Convolution &problem)
        : problem_(problem), axes_{problem.depth(), problem.height(), problem.width()} {}

    std::span<const ConvAxis> all() const { return axes_; }
    std::span<const ConvAxis> depth() const { return all().first(1); }
    std::span<const ConvAxis> plane() const { return all().last(2); }

    template <typename Holds>
    void each(std::span<const ConvAxis> axes, std::string_view rule, std::string_view key,
              std::string_view demand, Holds holds) const {
        require(std::ranges::all_of(axes, holds), rule, "{}={}: {}", key, value_of(key), demand);
    }

    void attributes_make_sense() const {
        require(problem_.groups == 1, "groups", "groups={}: must be 1", problem_.groups);
        each(all(), "negative_pad", "padding", "must not be negative",
             [](const ConvAxis &a) { return a.padding.begin >= 0 && a.padding.end >= 0; });
        each(all(), "stride_not_positive", "stride", "must be positive",
             [](const ConvAxis &a) { return a.stride > 0; });
        each(all(), "dilation_not_positive", "dilation", "must be positive",
             [](const ConvAxis &a) { return a.dilation > 0; });
        require(problem_.mode == PadMode::constant, "padding_mode", "{}: the chip pads with zeros only",
                key_text(problem_, "padding_mode"));
    }

    void shapes_make_sense() const {
        const auto positive = [](const Shape &shape) { return std::ranges::min(shape) > 0; };
        Shape kernel = problem_.weight;
        kernel[1] = 1;  // The weight's channels are checked later, against the input's.
        require(positive(kernel), "weight_not_positive", "weight={}: must be positive", value_of("weight"));
        require(positive(problem_.input), "input_not_positive", "input={}: must be positive",
                value_of("input"));
        require(problem_.weight[1] == problem_.input[1], "channel_mismatch",
                "weight={}: its second axis must be {}, the input's channels", value_of("weight"),
                problem_.input[1]);
    }

    void kernel_fits() const {
        each(all(), "kernel_exceeds_input", "weight",
             "with its dilation, the kernel is larger than the padded input",
             [](const ConvAxis &a) { return windows(a) > 0; });
    }

    void load3d_takes_attributes() const {
        each(plane(), "load3d_stride", "stride", "must be at most 63 in height and width",
             [](const ConvAxis &a) { return a.stride <= most_plane_stride; });
        each(plane(), "load3d_dilation", "dilation", "must be at most 255 in height and width",
             [](const ConvAxis &a) { return a.dilation <= most_dilation; });
        each(plane(), "load3d_pad", "padding", "must be at most 255 in height and width",
             [](const ConvAxis &a) { return std::max(a.padding.begin, a.padding.end) <= most_pad; });
    }

    void pads_are_within_kernel() const {
        each(all(), "pad_range", "padding", "must be smaller than the undilated kernel, and at most 255",
             [](const ConvAxis &a) {
                 return std::max(a.padding.begin, a.padding.end) <= std::min(most_pad, a.kernel - 1);
             });
    }

    std::string value_of(std::string_view key) const {
        return key_text(problem_, key).substr(key.size() + 1);
    }

private:
    const Convolution &problem_;
    std::array<ConvAxis, 3> axes_;
};

bool bytes_fit_64_bits(std::initializer_list<Wide> factors) {
    Wide bytes = 1;
    for (const Wide factor : factors) {
        bytes *= factor;
        if (bytes > std::numeric_limits<uint64_t>::max()) {
            return false;
        }
    }
    return true;
}

}  // namespace

void admit_backprop(const Convolution &problem) {
    const Rules rules(problem);
    const bool transposed = problem.kind == Convolution::transpose;
    const auto gradient = [&](const ConvAxis &a) { return transposed ? Wide{a.input} : windows(a); };
    const auto result = [&](const ConvAxis &a) {
        return !transposed ? Wide{a.input}
                           : Wide{a.input - 1} * a.stride + window(a) + a.output_padding - a.padding.begin -
                                 a.padding.end;
    };
    // These are the zeros around the gradient, once the stride has spread its elements apart.
    const auto before = [&](const ConvAxis &a) { return window(a) - 1 - a.padding.begin; };
    const auto overhang = [&](const ConvAxis &a) {
        return result(a) - gradient(a) * a.stride + a.padding.begin;
    };
    const auto overhang_fits = [&](const ConvAxis &a) {
        return overhang(a) >= -most_pad && overhang(a) <= most_pad;
    };
    const auto before_fits = [&](const ConvAxis &a) { return before(a) <= most_pad; };
    constexpr std::string_view too_many_before = "needs more than 255 zeros before the gradient";
    constexpr std::string_view too_many_after = "needs more than 255 zeros after the gradient";

    rules.attributes_make_sense();
    rules.each(rules.all(), "kernel_not_positive", "weight", "the kernel must be positive",
               [](const ConvAxis &a) { return a.kernel > 0; });
    const bool has_batch_and_channels =
        problem.input[0] > 0 && (transposed ? problem.input[1] : problem.weight[0]) > 0;
    rules.each(rules.all(), "empty_gradient", "input", transposed ? "is empty" : "leaves an empty gradient",
               [&](const ConvAxis &a) { return has_batch_and_channels && gradient(a) > 0; });
    rules.each(rules.all(), "output_padding", "output_padding",
               "must be from 0 to below the stride or the dilation", [](const ConvAxis &a) {
                   return a.output_padding >= 0 && a.output_padding < std::max(a.stride, a.dilation);
               });
    rules.each(rules.all(), "empty_result", "input", "leaves an empty result",
               [&](const ConvAxis &a) { return problem.weight[1] > 0 && result(a) > 0; });
    rules.each(rules.depth(), "stride_d_over_kernel", "stride", "must be at most the kernel in depth",
               [](const ConvAxis &a) { return a.stride <= a.kernel; });
    rules.each(rules.plane(), "stride_hw_range", "stride", "must be at most 63 in height and width",
               [](const ConvAxis &a) { return a.stride <= most_plane_stride; });
    rules.each(rules.depth(), "stride_d_range", "stride", "must be at most 255 in depth",
               [](const ConvAxis &a) { return a.stride <= most_depth_stride; });
    require(result(problem.height()) <= std::numeric_limits<uint32_t>::max() / result(problem.width()),
            "plane_too_large", "input={}: a plane of the result must have fewer than 2^32 positions",
            rules.value_of("input"));
    rules.pads_are_within_kernel();
    rules.each(rules.depth(), "backprop_pad_after", "dilation", too_many_after, overhang_fits);
    rules.each(rules.plane(), "backprop_pad_before", "dilation", too_many_before, before_fits);
    rules.each(rules.all(), "backprop_pad_after", "dilation", too_many_after,
               [&](const ConvAxis &a) { return overhang_fits(a) && overhang(a) + a.stride - 1 <= most_pad; });
    rules.each(rules.depth(), "backprop_pad_before", "dilation", too_many_before, before_fits);
}

void require_l1_minimum(const Convolution &problem, const AscendMachine &chip) {
    const ConvAxis height = problem.height();
    const Wide result_rows = ascend_cube_side / windows(problem.width()) + 2;
    const Wide rows = std::min<Wide>(height.input, (result_rows - 1) * height.stride + window(height));
    const int64_t bias =
        problem.bias == Bias::none ? 0 : ascend_cube_side * element_bytes(problem.bias_type());
    const int64_t pixel = ascend_channel_block(problem.dtype) * element_bytes(problem.dtype);
    require(rows * problem.width().input * pixel + bias <= chip.l1_bytes - reserved_bytes, "l1_minimum",
            "input={}: the rows for the smallest tile do not fit the {} bytes of L1",
            shape_text(problem.input), chip.l1_bytes - reserved_bytes);
}

void admit_forward(const Convolution &problem, const AscendMachine &chip) {
    const Rules rules(problem);
    require(chip.family == AscendFamily::ascend910b, "machine",
            "--machine {}: the Conv3D tiling is for the 910B and the 910_93", chip.name);
    rules.attributes_make_sense();
    rules.shapes_make_sense();
    const Bias own_bias = problem.dtype == DataType::bf16 ? Bias::f32 : Bias::tensor_type;
    require(problem.dtype != DataType::f32 && (problem.bias == Bias::none || problem.bias == own_bias),
            "dtype", "dtype={} {}: the chip takes f16 with an f16 bias, or bf16 with an f32 bias",
            word_for(problem.dtype, dtype_words), key_text(problem, "bias"));
    rules.kernel_fits();
    rules.load3d_takes_attributes();
    rules.each(rules.plane(), "load3d_kernel", "weight", "the kernel must be at most 511 in height and width",
               [](const ConvAxis &a) { return a.kernel <= most_kernel; });
    const int64_t c0 = ascend_channel_block(problem.dtype);
    const ConvAxis d = problem.depth();
    const ConvAxis h = problem.height();
    const ConvAxis w = problem.width();
    require(h.kernel * w.kernel * c0 <= most_window_elements, "load3d_kernel_area",
            "weight={}: height times width times {} must be at most 65535", rules.value_of("weight"), c0);
    require_l1_minimum(problem, chip);
    require(problem.math != Math::hf32, "hf32_dtype", "math=hf32: needs f32, which the chip does not take");

    const int64_t in = round_up(problem.input[1], c0) * element_bytes(problem.dtype);
    const int64_t out = round_up(problem.weight[0], ascend_cube_side);
    require(bytes_fit_64_bits({in, d.input, h.input, w.input}) &&
                bytes_fit_64_bits({in, out, d.kernel, h.kernel, w.kernel}) &&
                bytes_fit_64_bits({out, element_bytes(problem.dtype), windows(d), windows(h), windows(w)}),
            "size_overflow", "input={} weight={}: a blocked tensor's bytes exceed 64 bits",
            rules.value_of("input"), rules.value_of("weight"));
}

void admit_table(const Convolution &problem) {
    const Rules rules(problem);
    rules.attributes_make_sense();
    rules.shapes_make_sense();
    require(problem.dtype == DataType::f16 && problem.bias != Bias::f32, "dtype",
            "dtype={} {}: AKG takes f16 only", word_for(problem.dtype, dtype_words),
            key_text(problem, "bias"));
    rules.load3d_takes_attributes();
    rules.pads_are_within_kernel();
    rules.kernel_fits();
}

}  // namespace tilewright::ascend
