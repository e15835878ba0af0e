#include "harness/check/fills.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "harness/check/dice.h"
#include "harness/check/quantised_fills.h"
#include "harness/check/storage.h"
#include "problem/narrow_float.h"
#include "support/integers.h"

namespace tilewright {
namespace {

void scale(Tensor &tensor, double factor) {
    for (float &value : tensor.values) {
        value = static_cast<float>(value * factor);
    }
}

void drop_signs(Tensor &tensor) {
    for (float &value : tensor.values) {
        value = std::abs(value);
    }
}

void round_all(Tensor &tensor, DataType type) {
    if (type == DataType::f16 || type == DataType::bf16) {
        for (float &value : tensor.values) {
            value = static_cast<float>(round_to(value, type));
        }
    }
}

}  // namespace

// Each public function turns unit-normal operands into one fill. Weights stay fractional unless a fill is
// about filters that are made by hand, since those would take direct sums and leave a transform's guard
// untried.
class Filler {
public:
    Filler(const Problem &problem, Operands &operands, double tile_ratio, uint64_t seed)
        : problem_(problem),
          convolution_(problem.as<Convolution>()),
          operands_(operands),
          source_(operands.source),
          weight_(operands.weight),
          tile_ratio_(tile_ratio),
          seed_(seed),
          dice_(seed) {}

    void small_integers() { operands_ = random_operands(problem_, Fill::small_integers, seed_); }

    void normal_data() {}

    // The first half is a zero background with a few lone values, the rest has holes, and one filter is
    // pruned.
    void sparse_data() {
        constexpr int64_t lone_values = 4;
        Tensor scales = scales_with_boxes(0.5, [] { return 0; });
        std::fill_n(scales.values.begin(), scales.values.size() / 2, 0.0F);
        scale_positions(scales);
        for (int64_t i = 0; i < lone_values; ++i) {
            any_of(source_) = fraction();
        }
        if (convolution_ != nullptr && Filters(*convolution_).count() > 1) {
            change_last_filter([](float &weight, int64_t /*tap*/) { weight = 0; });
        }
    }

    // A kernel that reads past the end of a row or of a tensor, and multiplies by zero, shows here too.
    void nan_and_inf() {
        if (source_.values.empty()) {
            return;
        }
        any_of(source_) = NAN;
        any_of(source_) = INFINITY;
        any_of(source_) = -INFINITY;
        source_.values.front() = -INFINITY;
        source_.values.back() = NAN;
    }

    void one_signed_data() {
        for (Tensor *tensor : {&source_, &weight_, &operands_.bias}) {
            drop_signs(*tensor);
        }
    }

    // All the terms of a sum are equal, so that its roundings all fall the same way. How far they fall
    // depends on the constant, so each filter has its own.
    void constants() {
        std::ranges::fill(source_.values, fraction());
        drop_signs(operands_.bias);
        if (convolution_ == nullptr) {
            return;
        }
        const Filters filters(*convolution_);
        for (int64_t filter = 0; filter < filters.count(); ++filter) {
            filters.for_each_weight(
                weight_, filter,
                [constant = fraction()](float &weight, int64_t, int64_t) { weight = constant; });
        }
    }

    // Each constant is about half of the spike's last place, so a long serial sum loses or doubles them all.
    void constants_after_a_spike() {
        constants();
        Tensor scales = uniform_scales();
        std::ranges::fill(scales.values, 0x1p-13F);
        scales.values.front() = 0x1p11F;
        scale_positions(scales);
    }

    // Neighbouring regions differ by up to eight orders of magnitude.
    void wide_ranges() {
        const int64_t binades = problem_->dtype == DataType::f16 ? 12 : 26;
        scale_positions(scales_with_boxes(1, [&] { return std::exp2(-dice_.between(0, binades)); }));
        // The faint windows then matter as much to a weight gradient as the others.
        weigh_gradient([](float largest, int64_t /*channel*/) {
            return largest > 0 ? 1 / std::max(largest, 0x1p-12F) : 1;
        });
    }

    // The data runs from the least subnormals upwards. Every other channel has a bias that dwarfs it.
    void tiny_values() {
        scale_positions(ramp(8 * from_bits(1, problem_->dtype), 1));
        for (size_t channel = 0; channel < operands_.bias.values.size(); channel += 2) {
            operands_.bias.values[channel] = 0;
        }
    }

    // Some windows are so faint that a transform's guard rejects them. Their terms are about as large as the
    // last place of the bias, so a sum that starts from the bias loses much of every one.
    void large_bias() {
        scale_positions(scales_with_boxes(0.25, [&] { return 0.5 / tile_ratio_; }));
        scale(source_, 0x1p-12 * tile_ratio_);
        scale(operands_.bias, 0x1p9);
    }

    // These are the values that mark missing data. The loss leaves out the outputs that they reach.
    void sentinels() {
        const double largest = largest_value(problem_->dtype);
        scale(weight_, 0x1p-4);
        for (const double sentinel : {-9999.0, 1e9, 1e30, -largest}) {
            any_of(source_) = static_cast<float>(std::min(sentinel, largest));
        }
        weigh_gradient([](float in_window, int64_t /*channel*/) { return in_window < 1000 ? 1 : 0; });
    }

    // A faint window loses most where all the rest of its tile is as large as the guard lets it be.
    void steps() {
        for (float &value : source_.values) {
            value = std::copysign(static_cast<float>(1 - dice_.fraction() / 16), value);
        }
        sink_islands();
    }

    // A transform loses most where its tile has one pattern of signs in every channel, and a filter is all at
    // one corner. Each axis has random stripes, so that some tiles meet the worst pattern.
    void striped_steps() {
        Tensor signs = uniform_scales();
        for (size_t axis = 2; axis < signs.shape.size(); ++axis) {
            std::vector<float> stripes(signs.shape[axis]);
            std::ranges::generate(stripes, [&] { return dice_.between(0, 1) == 0 ? 1.0F : -1.0F; });
            const int64_t inner = product_from(signs.shape, axis + 1);
            for (int64_t i = 0; i < std::ssize(signs.values); ++i) {
                signs.values[i] *= stripes[i / inner % signs.shape[axis]];
            }
        }
        steps();
        drop_signs(source_);
        scale_positions(signs);
        const Filters filters(*convolution_);
        for (int64_t filter = 0; filter < filters.count(); ++filter) {
            const int64_t corner = filter % 2 * (filters.taps() - 1);
            filters.for_each_weight(weight_, filter, [&](float &weight, int64_t /*row*/, int64_t tap) {
                weight *= tap == corner ? 1 : 0x1p-6F;
            });
        }
    }

    void one_signed_steps() {
        steps();
        one_signed_data();
    }

    void constant_steps() {
        constants();
        sink_islands();
    }

    // Direct sums of these stay just short of overflow, which a transform's larger coefficients do not.
    void huge_values() { approach_overflow(0.5); }

    void huge_products() {
        approach_overflow(0x1p16);
        one_signed_data();
        scale(source_, 8);
    }

    // Both operands are far from the ends of the range, but one filter's products underflow.
    void tiny_products() {
        scale_positions(ramp(0x1p-70, 1));
        change_last_filter([](float &weight, int64_t /*tap*/) { weight *= 0x1p-74F; });
        scale(operands_.bias, 0);
    }

    // The products are ordinary, but one filter's transform would lose its few bits.
    void subnormal_weights() {
        const float factor = 16 * from_bits(1, problem_->dtype);
        scale(source_, 0x1p60);
        change_last_filter([&](float &weight, int64_t /*tap*/) { weight *= factor; });
        scale(operands_.bias, 0);
    }

    void infinite_weight() { any_of(weight_) = INFINITY; }

    // One filter is enough to make a whole layer hand-made. On steps, a transform would miss the bound that
    // follows.
    void whole_filter() {
        steps();
        change_last_filter([](float &weight, int64_t /*tap*/) {
            weight = std::copysign(std::ceil(std::abs(weight)), weight);
        });
    }

    void masked_tap() {
        steps();
        const int64_t masked = dice_.between(0, Filters(*convolution_).taps() - 1);
        change_last_filter([&](float &weight, int64_t tap) { weight = tap == masked ? 0 : weight; });
    }

    // The next three are for the streaming ops, and for the operands of steps.

    void every_magnitude() {
        change_all([&](float value) {
            return value *
                   std::exp2(dice_.between(0, 3) == 0 ? dice_.between(-140, 124) : dice_.between(-8, 7));
        });
    }

    void special_values() {
        constexpr std::array<float, 13> specials = {NAN, -NAN, INFINITY, -INFINITY, 0.0F,    -0.0F,       1,
                                                    -1,  0.5F, 2,        -3,        FLT_MAX, FLT_TRUE_MIN};
        change_all([&](float value) {
            return dice_.between(0, 3) == 0 ? value : specials[dice_.between(0, specials.size() - 1)];
        });
    }

    // A variance that is taken as the mean of squares less the square of the mean loses all of its digits
    // here.
    void large_mean() {
        const float mean = problem_->dtype == DataType::f32 ? 4e6 : 100;
        change_all([&](float value) { return mean + value; });
    }

    // The next three are for attention. Its maxima then differ widely from one block of keys to the next.
    void sharp_scores() { scale(source_, 40); }

    // Runs of the steps' operands hide their keys, whether they are added or are conditions.
    void masks() {
        const std::vector<Operand> others = other_operands(problem_);
        for (size_t i = 0; i < others.size(); ++i) {
            std::vector<float> &values = operands_.others[i].values;
            const int64_t longest = 3 * operands_.others[i].shape.back();
            for (auto run = values.begin(); others[i].role == Role::step && run != values.end();) {
                const int64_t length = std::min<int64_t>(dice_.between(1, longest), values.end() - run);
                const float hiding = !is_floating(others[i].type) ? 0
                                     : dice_.one_in(3)            ? -FLT_MAX
                                                                  : -INFINITY;
                run = dice_.one_in(2) ? std::fill_n(run, length, hiding) : run + length;
            }
        }
    }

    void a_few_special_keys_and_values() {
        masks();
        Tensor &values = operands_.others[1];
        any_of(source_) = NAN;
        any_of(values) = NAN;
        any_of(values) = INFINITY;
        values.values.back() = -INFINITY;
        operands_.others[0].values.back() = dice_.one_in(2) ? NAN : INFINITY;
    }

private:
    template <typename Change>
    void change_all(Change change) {
        const std::vector<Operand> others = other_operands(problem_);
        const auto change_each = [&](Tensor &tensor) {
            std::ranges::transform(tensor.values, tensor.values.begin(),
                                   [&](float value) { return static_cast<float>(change(value)); });
        };
        if (convolution_ == nullptr) {
            change_each(source_);
        }
        for (size_t i = 0; i < others.size(); ++i) {
            if (others[i].role != Role::indices) {
                change_each(operands_.others[i]);
            }
        }
    }

    // It is not a whole number in any of our types.
    float fraction() { return static_cast<float>(0.55 + 0.4 * dice_.fraction()); }

    float &any_of(Tensor &tensor) { return tensor.values[dice_.between(0, std::ssize(tensor.values) - 1)]; }

    template <typename Change>
    void change_last_filter(Change change) {
        const Filters filters(*convolution_);
        filters.for_each_weight(weight_, filters.count() - 1,
                                [&](float &weight, int64_t /*row*/, int64_t tap) { change(weight, tap); });
    }

    // A scale for each position of the source, which all of its channels share. A pad has no channels.
    Tensor uniform_scales() const {
        Shape shape = source_.shape;
        if (convolution_ != nullptr) {
            shape[1] = 1;
        }
        return {shape, std::vector<float>(product_from(shape, 0), 1)};
    }

    void scale_positions(const Tensor &scales) {
        const int64_t channels = std::ssize(source_.values) / std::ssize(scales.values);
        const int64_t positions = product_from(scales.shape, 1);
        for (int64_t plane = 0; plane < scales.shape[0] * channels; ++plane) {
            const int64_t image = plane / channels;
            for (int64_t i = 0; i < positions; ++i) {
                source_.values[plane * positions + i] *= scales.values[image * positions + i];
            }
        }
    }

    // The source elements that one window spans.
    int64_t window_side(size_t axis) const {
        if (convolution_ == nullptr || axis < 2) {
            return 1;
        }
        const ConvAxis conv = convolution_->axis(static_cast<int>(axis) - 2);
        return convolution_->is_transposed() ? ceil_div(conv.window(), conv.stride) : conv.window();
    }

    // Boxes that each hold a window lie at random places, so that they meet tiles at every offset. Together
    // they have `share` of the volume, but they may overlap.
    template <typename Draw>
    Tensor scales_with_boxes(double share, Draw draw_scale) {
        Tensor scales = uniform_scales();
        const Shape &shape = scales.shape;
        Shape box(shape.size());
        for (size_t axis = 0; axis < shape.size(); ++axis) {
            box[axis] = std::min(window_side(axis), shape[axis]);
        }
        const int64_t volume = product_from(box, 0);
        std::vector<int64_t> corner(shape.size());
        std::vector<int64_t> in_box(shape.size());
        for (int64_t done = 0; static_cast<double>(done) < share * static_cast<double>(scales.values.size());
             done += volume) {
            for (size_t axis = 0; axis < shape.size(); ++axis) {
                corner[axis] = dice_.between(0, shape[axis] - box[axis]);
            }
            const auto box_scale = static_cast<float>(draw_scale());
            for (int64_t i = 0; i < volume; ++i, advance(in_box, box)) {
                int64_t flat = 0;
                for (size_t axis = 0; axis < shape.size(); ++axis) {
                    flat = flat * shape[axis] + corner[axis] + in_box[axis];
                }
                scales.values[flat] = box_scale;
            }
        }
        return scales;
    }

    // Scales that rise (+1) or fall (-1) from `first` and back again. They change so gently that no tile is
    // refused for its range, and so some tile lies just inside any limit on magnitudes that is near.
    Tensor ramp(double first, int direction) const {
        constexpr double binades = 24;
        constexpr double binades_per_step = 0.5;
        Tensor scales = uniform_scales();
        const size_t first_axis = convolution_ == nullptr ? 0 : 2;
        const auto axes = static_cast<double>(scales.shape.size() - first_axis);
        std::vector<int64_t> index(scales.shape.size());
        for (float &value : scales.values) {
            double steps = 0;
            for (size_t axis = first_axis; axis < index.size(); ++axis) {
                steps += static_cast<double>(index[axis]) /
                         std::max(static_cast<double>(window_side(axis) - 1) / 2, 1.0);
            }
            const double distance = std::abs(std::remainder(steps / axes * binades_per_step, 2 * binades));
            value = static_cast<float>(first * std::exp2(direction * distance));
            advance(index, scales.shape);
        }
        return scales;
    }

    // Half of the islands are just within the ratio at which a kernel turns to direct sums. The others are up
    // to 256 times past it, which shows a guard that lets more through than it should. A weight gradient
    // decides once for all positions, so all of its islands are within. Every other channel of its output's
    // gradient sees the islands alone, and the rest keep the ratio over all channels low.
    void sink_islands() {
        scale_positions(scales_with_boxes(0.25, [&] {
            const bool is_past = !convolution_->is_weight_gradient() && dice_.between(0, 1) == 0;
            return (is_past ? std::exp2(-8 * dice_.fraction()) : 1.08) / tile_ratio_;
        }));
        weigh_gradient(
            [](float largest, int64_t channel) { return largest < 0.5F || channel % 2 == 0 ? 1 : 0; });
    }

    // Scales the weights so that the L1 norm of a filter is about `norm`, and the source to match.
    void approach_overflow(double norm) {
        constexpr double beyond_normal_data = 8;
        // Even direct sums add up the gradients of an element's copies in the padding before they multiply.
        double copies = 1;
        if (convolution_->is_input_gradient() && convolution_->mode != PadMode::constant) {
            for (const Padding &padding : convolution_->padding) {
                copies *= static_cast<double>(1 + padding.begin + padding.end);
            }
        }
        const Filters filters(*convolution_);
        scale(weight_, norm / static_cast<double>(filters.rows() * filters.taps()));
        scale_positions(
            ramp(largest_value(problem_->dtype) / beyond_normal_data / std::max(norm, copies), -1));
    }

    // Scales the output's gradient of a weight gradient by a function of the largest magnitude in its window,
    // and of its channel.
    template <typename Factor>
    void weigh_gradient(Factor factor) {
        if (convolution_ == nullptr || !convolution_->is_weight_gradient()) {
            return;
        }
        const Tensor largest = largest_in_windows(*convolution_, source_);
        const int64_t positions = product_from(largest.shape, 2);
        const int64_t group_channels = weight_.shape[1] / convolution_->groups;
        for (int64_t i = 0; i < std::ssize(weight_.values); ++i) {
            weight_.values[i] *= static_cast<float>(
                factor(largest.values[i / positions / group_channels * positions + i % positions],
                       i / positions % weight_.shape[1]));
        }
    }

    const Problem &problem_;
    const Convolution *convolution_;  // Only the fills of a convolution ask much of the problem.
    Operands &operands_;
    Tensor &source_;
    Tensor &weight_;
    double tile_ratio_;
    uint64_t seed_;
    Dice dice_;
};

Operands NamedFill::operands(const Problem &problem, const Operands &normal, double tile_ratio,
                             uint64_t seed) const {
    Operands operands = normal;
    if (shape.index() == 0) {
        (Filler(problem, operands, tile_ratio, seed).*std::get<0>(shape))();
    } else {
        (QuantisedFiller(problem.get<Convolution>(), operands, seed).*std::get<1>(shape))();
    }
    round_all(operands.source, problem->dtype);
    round_all(operands.weight, problem->dtype);
    if (const auto *convolution = problem.as<Convolution>()) {
        round_all(operands.bias, convolution->bias_type());
    }
    make_storable(problem, operands);
    return operands;
}

std::vector<NamedFill> fills_for(const Problem &problem, Tolerance on_normal_data) {
    using enum DataKind;
    const auto *convolution = problem.as<Convolution>();
    if (convolution == nullptr && problem.as<Pad>() == nullptr) {
        std::vector<NamedFill> fills = {{"small integers", whole, &Filler::small_integers},
                                        {"normal data", normal, &Filler::normal_data},
                                        {"NaN and Inf", any, &Filler::nan_and_inf},
                                        {"special values", any, &Filler::special_values},
                                        {"every magnitude", any, &Filler::every_magnitude},
                                        {"a large mean", any, &Filler::large_mean}};
        if (problem.as<Attention>() != nullptr) {
            fills.insert(fills.end(),
                         {{"sharp scores", any, &Filler::sharp_scores},
                          {"masks", any, &Filler::masks},
                          {"a few special keys and values", any, &Filler::a_few_special_keys_and_values}});
        }
        return fills;
    }
    std::vector<NamedFill> fills;
    const auto add_if = [&](bool applies, std::initializer_list<NamedFill> more) {
        if (applies) {
            fills.insert(fills.end(), more);
        }
    };
    const bool transforms = on_normal_data == Tolerance::transform;
    if (convolution != nullptr && convolution->is_quantised()) {
        add_if(true, {{"small integers", whole, &Filler::small_integers},
                      {"evenly spread data", normal, &Filler::normal_data},
                      {"the ends of the ranges", any, &QuantisedFiller::ends_of_ranges},
                      {"the largest sums", any, &QuantisedFiller::largest_sums<1>}});
        add_if(!convolution->fusion.chain.operands.empty(),
               {{"special operands", any, &Filler::special_values}});
        add_if(transforms, {{"stripes", any, &QuantisedFiller::stripes},
                            {"half the largest sums", any, &QuantisedFiller::largest_sums<2>},
                            {"a quarter of the largest sums", any, &QuantisedFiller::largest_sums<4>},
                            {"an eighth of the largest sums", any, &QuantisedFiller::largest_sums<8>}});
        return fills;
    }
    add_if(true, {{"small integers", whole, &Filler::small_integers},
                  {"normal data", normal, &Filler::normal_data},
                  {"NaN and Inf", diffuse, &Filler::nan_and_inf},
                  {"tiny values", diffuse, &Filler::tiny_values}});
    add_if(convolution != nullptr && convolution->packs_weights() && convolution->bias != Bias::none,
           {{"a large bias", diffuse, &Filler::large_bias}});
    add_if(convolution != nullptr || problem->is_input_gradient(),
           {{"sparse data", diffuse, &Filler::sparse_data},
            {"one-signed data", diffuse, &Filler::one_signed_data},
            {"constants", constant, &Filler::constants},
            {"wide ranges", any, &Filler::wide_ranges}});
    add_if(!other_operands(problem).empty(), {{"special operands", diffuse, &Filler::special_values}});
    add_if(problem->is_weight_gradient(),
           {{"constants after a spike", any, &Filler::constants_after_a_spike}});
    add_if(transforms, {{"sentinels", any, &Filler::sentinels},
                        {"steps", any, &Filler::steps},
                        {"one-signed steps", any, &Filler::one_signed_steps},
                        {"constant steps", any, &Filler::constant_steps},
                        {"an infinite weight", diffuse, &Filler::infinite_weight}});
    add_if(transforms && problem->packs_weights(),
           {{"striped steps", any, &Filler::striped_steps},
            {"a filter of whole numbers", diffuse, &Filler::whole_filter},
            {"a masked tap", diffuse, &Filler::masked_tap}});
    // No product or sum of f16 values comes near the ends of f32's range.
    add_if(transforms && problem->dtype != DataType::f16,
           {{"huge values", any, &Filler::huge_values},
            {"huge products", any, &Filler::huge_products},
            {"tiny products", any, &Filler::tiny_products},
            {"subnormal weights", any, &Filler::subnormal_weights}});
    return fills;
}

}  // namespace tilewright
