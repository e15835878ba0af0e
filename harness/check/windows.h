// A convolution's windows and filters, in whose terms `math=fast` states its bounds.
//
// A position's window is every source element that reaches it, in all of its group's channels. A filter is
// all the weights of one result channel. A weight gradient convolves its input with the output's gradient, so
// its filters are that gradient's channels.
#pragma once

#include <span>
#include <vector>

#include "harness/check/tensor.h"

namespace tilewright {

// The largest magnitude in each window, as [image][group][position]. NaN counts as infinite.
Tensor largest_in_windows(const Convolution &problem, const Tensor &source);

// Where each filter lies in the weights. It has one row of consecutive taps for each source channel, or in a
// weight gradient one row of positions for each image.
class Filters {
public:
    explicit Filters(const Convolution &problem);

    int64_t count() const { return count_; }
    int64_t rows() const { return rows_; }
    int64_t taps() const { return taps_; }

    // Calls `visit(weight, row, tap)` for each of one filter's weights.
    template <typename Weights, typename Visit>
    void for_each_weight(Weights &weights, int64_t filter, Visit visit) const {
        for (int64_t row = 0; row < rows_; ++row) {
            const int64_t first =
                ((filter / interleaved_ * rows_ + row) * interleaved_ + filter % interleaved_) * taps_;
            for (int64_t tap = 0; tap < taps_; ++tap) {
                visit(weights.values[first + tap], row, tap);
            }
        }
    }

private:
    int64_t count_ = 0;
    int64_t rows_ = 0;
    int64_t taps_ = 0;
    int64_t interleaved_ = 1;  // The rows of this many filters alternate.
};

struct Norms {
    double l1 = 0;
    double l2 = 0;
};

// The norms of an element's filter, with each weight scaled by the largest magnitude in the window where it
// is used.
class WindowNorms {
public:
    WindowNorms() = default;
    WindowNorms(const Convolution &problem, const Operands &operands);

    Norms at(std::span<const int64_t> index) const;
    bool filter_is_finite(std::span<const int64_t> index) const { return is_finite_[index[filter_axis_]]; }

private:
    size_t filter_axis_ = 0;
    std::vector<Norms> filters_;
    std::vector<bool> is_finite_;
    Tensor largest_;  // A weight gradient's elements have every window, so `filters_` already includes this.
};

// Whether `math=fast` owes these weights direct sums: see docs/numerics.md.
bool is_hand_made(const Convolution &problem, const Tensor &weight);

}  // namespace tilewright
