#include "schedules/tiled/k_packing.h"

#include "generators/padding.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Func;
using Halide::reinterpret;

constexpr int bf16_fraction_bits = 7;
constexpr int bf16_exponent_bias = 127;

// Unlike `select`, this evaluates only the side that it takes.
Expr branch(const Expr &condition, const Expr &if_true, const Expr &if_false) {
    using Halide::Internal::Call;
    return Call::make(if_true.type(), Call::if_then_else, {condition, if_true, if_false},
                      Call::PureIntrinsic);
}

class PackedSource {
public:
    PackedSource(const Convolution &problem, const Geometry &geometry, ReadElement read, Expr padding)
        : product_(geometry.product),
          k_(i32(geometry.plan.arithmetic.k_per_instruction)),
          channels_(make_contraction(problem).source_channels),
          mode_(problem.mode),
          read_(std::move(read)),
          padding_(std::move(padding)) {}

    Expr operator()(const ElementIndex &at) const {
        return product_.width_in_k ? in_window_row(*product_.width_in_k, at) : in_pixel(at);
    }

private:
    // Joins what `read` gives for each of the channels of one element.
    Expr joined(const Expr &element, const std::function<Expr(const Expr &)> &read) const {
        std::vector<Expr> parts;
        parts.reserve(k_);
        for (int which = 0; which < k_; ++which) {
            parts.push_back(read(k_ * element + which));
        }
        return k_ == 1 ? parts.front() : Halide::concat_bits(parts);
    }

    Expr read(const ElementIndex &at, const Expr &channel, const Expr &width) const {
        return read_({at.image, channel, at.depth, at.height, width});
    }

    // A spare channel repeats the last of its group. Only integers have one, which its zero weight cancels.
    Expr in_pixel(const ElementIndex &at) const {
        Expr dense = joined(at.channel, [&](const Expr &channel) { return read(at, channel, at.width); });
        if (!may_be(product_.spare_channels)) {
            return dense;
        }
        const Expr elements = i32(product_.source_channels);
        const Expr first = at.channel / elements * i32(channels_);
        const Expr gathered = joined(at.channel % elements, [&](const Expr &channel) {
            return read(at, first + min(channel, i32(channels_) - 1), at.width);
        });
        return channels_.is_known() ? gathered : branch(i32(product_.spare_channels) == 0, dense, gathered);
    }

    // `at.width` is a position, and `at.channel` counts the elements in one row of its window.
    Expr in_window_row(const ProductAxis &width, const ElementIndex &at) const {
        const Expr channels = i32(channels_);
        const Expr extent = i32(width.source_extent);
        const Expr first = at.width * i32(width.position_step) - i32(width.padding);
        const int64_t spare = product_.spare_channels;

        // The index of a channel runs on into the next pixels.
        Expr dense = joined(at.channel, [&](const Expr &in_row) { return read(at, in_row, first); });
        if (!width.reads_padding && spare == 0) {
            return dense;
        }
        const Expr gathered = joined(at.channel, [&](const Expr &in_row) {
            const Padded column = pad_index(first + in_row / channels, extent, mode_);
            return select(column.is_inside, read(at, in_row % channels, clamp(column.index, 0, extent - 1)),
                          padding_);
        });
        Expr element = branch(first >= 0 && first + i32(width.taps + ceil_div(spare, channels_)) <= extent,
                              dense, gathered);
        if (product_.is_exact || spare == 0) {
            return element;
        }
        // A zero weight would not cancel a NaN.
        return element & select(at.channel == i32(product_.source_channels) - 1, Expr(0xffffU), Expr(~0U));
    }

    Contraction product_;
    int k_;
    Size channels_;  // In one group.
    PadMode mode_;
    ReadElement read_;
    Expr padding_;
};

}  // namespace

ReadElement k_packed_reader(const Convolution &problem, const Geometry &geometry, const ReadElement &read,
                            const Expr &padding) {
    return PackedSource(problem, geometry, read, padding);
}

void define_least_exponents(ScanStages &s, const MagnitudeScan &scan, const Load &load) {
    const int lanes = i32(scan.lanes);
    const Expr parts = i32(scan.parts);
    const Halide::RDom vector(0, i32(scan.vectors), "scanned");
    const Expr first = min((s.part % parts * i32(scan.vectors) + vector) * lanes, i32(scan.elements) - lanes);
    const Expr element = unsafe_promise_clamped(s.part / parts * i32(scan.elements) + first + s.lane, 0,
                                                i32(scan.images * scan.elements) - 1);
    // Subtracting one makes zero wrap round to the greatest.
    const Expr below_magnitude = (load({element}) & 0x7fff) - 1;
    s.vector = vector.x;
    s.lanes = Func("least_in_lane");
    s.lanes(s.lane, s.part) = Halide::UInt(16).max();
    s.lanes(s.lane, s.part) = min(s.lanes(s.lane, s.part), below_magnitude);

    s.parts = Func("least_in_part");
    s.parts(s.part) = minimum(s.lanes(Halide::RDom(0, lanes, "each_lane"), s.part));
    s.exponent = Func("least_exponent");
    s.exponent(s.image) =
        Halide::cast<int>(minimum(s.parts(s.image * parts + Halide::RDom(0, parts, "each_part")))) >>
        bf16_fraction_bits;
}

// Every sum, however it is rounded, is a multiple of the product of the least operands' last places.
Expr stays_normal(const Expr &least_source_exponent, const Expr &least_weight_exponent) {
    const auto last_place = [](const Expr &exponent) {
        return exponent - bf16_exponent_bias - bf16_fraction_bits;
    };
    return least_source_exponent > 0 && least_weight_exponent > 0 &&
           last_place(least_source_exponent) + last_place(least_weight_exponent) >= 1 - bf16_exponent_bias;
}

Expr widened_dot(const Expr &a, const Expr &b) {
    const auto first = [](const Expr &pair) { return reinterpret<float>(reinterpret<uint32_t>(pair) << 16); };
    const auto second = [](const Expr &pair) {
        return reinterpret<float>(reinterpret<uint32_t>(pair) >> 16 << 16);
    };
    return first(a) * first(b) + second(a) * second(b);
}

}  // namespace tilewright
