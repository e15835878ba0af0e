#include <memory>
#include <mutex>
#include <numeric>

#include "harness/check/ops/streaming.h"

namespace tilewright {
namespace {

constexpr double f32_rounding = f32_epsilon / 2;

// One query's softmax. Each weight that a kernel uses lies between `least` and `most`, before it is divided
// by their sum.
struct RowWeights {
    std::vector<double> exact, least, most;
    std::vector<bool> is_masked;
    enum Sort { ordinary, zeros, undefined, unknown } sort = ordinary;
};

// Works out a whole row of the output when one of its elements is first asked for.
class AttentionReference {
public:
    AttentionReference(const Attention &op, const Operands &operands)
        : op_(op),
          operands_(operands),
          keys_(op.key[op.key.size() - 2]),
          rows_(operands.source.values.size() / op.input.back()) {}

    Estimate at(std::span<const int64_t> index) {
        int64_t flat = 0;
        for (size_t axis = 0; axis + 1 < index.size(); ++axis) {
            flat = flat * op_.input[axis] + index[axis];
        }
        Row &row = rows_[flat];
        std::call_once(row.once, [&] {
            const RowWeights weights = softmax(scores({index.begin(), index.end()}));
            const float *values = matrix_of(operands_.others[1], index);
            for (int64_t c = 0; c < op_.value.back(); ++c) {
                row.outputs.push_back(mean(weights, values + c));
            }
        });
        return row.outputs[index.back()];
    }

private:
    struct Row {
        std::once_flag once;
        std::vector<Estimate> outputs;
    };

    const float *matrix_of(const Tensor &tensor, std::span<const int64_t> index) const {
        int64_t flat = 0;
        for (size_t axis = 0; axis + 2 < index.size(); ++axis) {
            flat = flat * tensor.shape[axis] + index[axis] * tensor.shape[axis] / op_.input[axis];
        }
        return tensor.values.data() + flat * product_from(tensor.shape, index.size() - 2);
    }

    static Estimate product(const std::vector<float> &query, const float *key) {
        double sum = 0;
        double magnitude = 0;
        for (size_t c = 0; c < query.size(); ++c) {
            const double term = double{query[c]} * key[c];
            sum += term;
            magnitude += std::isfinite(term) ? std::abs(term) : 0;
        }
        const auto terms = static_cast<double>(query.size());
        const double error = magnitude == 0 ? 0 : terms * (f32_rounding * magnitude + FLT_TRUE_MIN);
        return std::isnan(sum)               ? Estimate{sum}
               : magnitude + error > FLT_MAX ? unbounded
               : std::isinf(sum)             ? Estimate{sum}
                                             : Estimate{sum, error};
    }

    std::vector<Estimate> scores(std::vector<int64_t> index) const {
        const int64_t channels = op_.input.back();
        const int64_t i = index[index.size() - 2];
        const float scale =
            op_.scale.value_or(static_cast<float>(1 / std::sqrt(static_cast<double>(channels))));
        const float *given = matrix_of(operands_.source, index) + i * channels;
        std::vector<float> query(given, given + channels);
        std::ranges::for_each(query, [&](float &number) { number *= scale; });

        const float *keys = matrix_of(operands_.others[0], index);
        std::vector<Estimate> all(keys_, {-HUGE_VAL});
        for (int64_t &j = index.back() = 0; j < keys_ && (!op_.is_causal || j <= op_.past + i); ++j) {
            all[j] = product(query, keys + j * channels);
            if (!op_.chain.empty()) {
                all[j] = estimate_chain(op_.chain, all[j],
                                        operands_at(std::span(operands_.others).subspan(2), index));
            }
        }
        return all;
    }

    RowWeights softmax(const std::vector<Estimate> &scores) const {
        const auto is_undefined = [](const Estimate &score) {
            return std::isfinite(score.error) && (std::isnan(score.value) || score.value == HUGE_VAL);
        };
        const auto is_unknown = [](const Estimate &score) {
            return !std::isfinite(score.error) ||
                   (std::isfinite(score.value) && std::abs(score.value) + score.error > 0x1.fffffefp127);
        };
        RowWeights row;
        double greatest = -HUGE_VAL;
        for (const Estimate &score : scores) {
            greatest = std::max(greatest, score.value);
        }
        if (std::ranges::any_of(scores, is_undefined)) {
            row.sort = op_.zero_rows == Attention::nan ? RowWeights::zeros : RowWeights::undefined;
        } else if (std::ranges::any_of(scores, is_unknown)) {
            row.sort = RowWeights::unknown;
        } else if (greatest == -HUGE_VAL) {
            row.sort = op_.zero_rows == Attention::none ? RowWeights::undefined : RowWeights::zeros;
        }
        for (size_t j = 0; j < scores.size() && row.sort == RowWeights::ordinary; ++j) {
            // The distance from the maximum is rounded too.
            const double distance = scores[j].value - greatest;
            const double error = std::isinf(distance) ? 0 : scores[j].error - distance * f32_epsilon;
            row.exact.push_back(std::exp(distance));
            row.least.push_back(std::exp(distance - error));
            row.most.push_back(std::exp(distance + error));
            row.is_masked.push_back(std::isinf(distance));
        }
        return row;
    }

    // A value that is not finite gives NaN where its weight is zero, which a small weight may turn out to be.
    std::optional<Estimate> special_mean(const RowWeights &row, const float *values) const {
        constexpr double least_sure_weight = 0x1p-125;
        double sum = 0;
        bool is_sure = true;
        const double greatest = row.most.empty() ? 0 : std::ranges::max(row.most);
        for (int64_t j = 0; j < keys_; ++j) {
            if (const double value = values[j * op_.value.back()]; !std::isfinite(value)) {
                const bool is_weighed = row.sort == RowWeights::ordinary;
                sum += row.sort == RowWeights::zeros || (is_weighed && row.is_masked[j]) ? NAN : value;
                is_sure = is_sure && is_weighed && row.least[j] > least_sure_weight * greatest;
            }
        }
        return sum == 0 ? std::nullopt
                        : std::optional(std::isnan(sum) || is_sure ? Estimate{sum} : unbounded);
    }

    Estimate mean(const RowWeights &row, const float *values) const {
        if (row.sort == RowWeights::undefined) {
            return {NAN};
        }
        const auto value = [&](int64_t j) -> double { return values[j * op_.value.back()]; };
        const auto count = static_cast<double>(keys_);
        const double share = (count + 32) * f32_epsilon;
        double magnitude = 0;
        for (int64_t j = 0; j < keys_; ++j) {
            magnitude += std::isfinite(value(j)) ? std::abs(value(j)) : 0;
        }
        const bool may_overflow = row.sort != RowWeights::zeros && magnitude * (1 + share) > FLT_MAX;
        if (const std::optional<Estimate> special = special_mean(row, values)) {
            return may_overflow && !std::isnan(special->value) ? unbounded : *special;
        }
        if (row.sort != RowWeights::ordinary || may_overflow) {
            return row.sort == RowWeights::zeros ? Estimate{0} : unbounded;
        }

        double sum = 0;
        for (int64_t j = 0; j < keys_; ++j) {
            sum += row.exact[j] * value(j);
        }
        const double exact = sum / plain_sum(row.exact);
        double moved = 0;
        double weighed = 0;
        double farthest = 0;
        for (int64_t j = 0; j < keys_; ++j) {
            moved += (row.most[j] - row.exact[j]) * std::abs(value(j) - exact);
            weighed += row.most[j] * std::abs(value(j));
            farthest = std::max(farthest, row.is_masked[j] ? 0 : std::abs(value(j) - exact));
        }
        // However wrong its weights are, a mean lies among the values.
        const double error = std::fmin((moved + share * weighed) / plain_sum(row.least),
                                       farthest + share * (farthest + std::abs(exact)));
        return {exact, error + 0x1p-119 * magnitude + 2 * count * FLT_TRUE_MIN};
    }

    Attention op_;
    const Operands &operands_;
    int64_t keys_;
    std::vector<Row> rows_;
};

int64_t draw_divisor(int64_t extent, Dice &dice) {
    return dice.one_in(3) ? std::gcd(extent, dice.between(1, extent)) : extent;
}

}  // namespace

ReferenceShapes shapes_of(const Attention &op) {
    Shape result = op.input;
    result.back() = op.value.back();
    return {op.input, {}, result};
}

Estimator estimator(const Attention &op, const Operands &operands, int /*output*/) {
    return [reference = std::make_shared<AttentionReference>(op, operands)](std::span<const int64_t> index) {
        return reference->at(index);
    };
}

void draw(Attention &op, Dice &dice, const DrawLimits &limits) {
    for (int64_t axes = dice.between(0, 3); axes > 0; --axes) {
        op.input.push_back(dice.size(6));
        op.key.push_back(draw_divisor(op.input.back(), dice));
        op.value.push_back(draw_divisor(op.input.back(), dice));
    }
    const int64_t keys = dice.size(8 * limits.extent);
    const int64_t channels = dice.size(2 * limits.extent);
    op.input.insert(op.input.end(), {dice.size(4 * limits.extent), channels});
    op.key.insert(op.key.end(), {keys, channels});
    op.value.insert(op.value.end(), {keys, dice.one_in(2) ? channels : dice.size(2 * limits.extent)});
    if (dice.one_in(2)) {
        op.scale = static_cast<float>(dice.between(-4, 12)) / 8;
    }
    Shape scores = op.input;
    scores.back() = keys;
    op.chain = draw_chain(scores, dice);
    op.is_causal = dice.one_in(3);
    op.past = op.is_causal && dice.one_in(2) ? dice.size(keys) : 0;
    op.zero_rows = dice.up_to(Attention::nan);
    const auto placed = [&](const Shape &shape, bool is_read) {
        return dice.one_in(3) ? draw_strides(shape, dice, is_read) : Shape{};
    };
    op.input_strides = placed(op.input, true);
    op.key_strides = placed(op.key, true);
    op.value_strides = placed(op.value, true);
    op.output_strides = placed(shapes_of(op).result, false);
}

}  // namespace tilewright
