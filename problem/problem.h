// What to compute. Names and meanings are PyTorch's; shapes are logical and channels-first in every layout.
//
// To add an op, give it a pair of files in ops/ and list it below. Each layer visits a problem with an
// overload for each op, so the compiler then names every place that needs one more.
#pragma once

#include <utility>
#include <variant>

#include "problem/ops/attention.h"
#include "problem/ops/convolution.h"
#include "problem/ops/elementwise.h"
#include "problem/ops/indexing.h"
#include "problem/ops/interpolation.h"
#include "problem/ops/pad.h"
#include "problem/ops/pool.h"
#include "problem/ops/recurrent.h"
#include "problem/ops/reduce.h"
#include "problem/ops/selection.h"
#include "problem/ops/series.h"

namespace tilewright {

// clang-format off
struct Problem : std::variant<
    Convolution, Pad, Attention,
    Elementwise, Reduce, Pool,
    GridSample, Resample, Recurrent,
    Take, Put, TopK, NonZero, Suppress, Range, CumSum, Random
> {
    // clang-format on
    using variant::variant;

    // What every op has is reached through these, as in `problem->input`.
    const Op *operator->() const {
        return std::visit([](const Op &op) { return &op; }, *this);
    }
    Op *operator->() {
        return std::visit([](Op &op) { return &op; }, *this);
    }
    operator const Op &() const { return *operator->(); }
    operator Op &() { return *operator->(); }

    // Null unless the op has this type, or one that derives from it.
    template <typename Kind>
    const Kind *as() const {
        return dynamic_cast<const Kind *>(operator->());
    }
    template <typename Kind>
    Kind *as() {
        return dynamic_cast<Kind *>(operator->());
    }

    // The same, but it refuses another op.
    template <typename Kind>
    const Kind &get() const {
        const Kind *op = as<Kind>();
        if (op == nullptr) {
            refuse("{}: this does not take such a problem", operator->()->name());
        }
        return *op;
    }
    template <typename Kind>
    Kind &get() {
        return const_cast<Kind &>(std::as_const(*this).template get<Kind>());
    }

    bool operator==(const Problem &) const = default;
};

// A copy of an op whose own type is not known.
Problem problem_of(const Op &op);

// The same problem with another arithmetic, if it has a choice of them.
Problem with_math(Problem problem, Math math);

// A problem for each op's name, with none of its keys given.
const std::vector<Problem> &blank_problems();

}  // namespace tilewright
