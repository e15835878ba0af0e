#include "schedules/tiled/transforms.h"

#include <algorithm>
#include <cmath>

namespace tilewright {
namespace {

using Halide::cast;
using Halide::Expr;
using Halide::Func;

Expr add_term(const Expr &sum, double coefficient, const Expr &value) {
    if (coefficient == 0) {
        return sum;
    }
    // A negative factor of an unsigned integer wraps around, as the sums do.
    const Expr factor = value.type().is_float() ? cast(value.type(), Expr(coefficient))
                                                : Expr(static_cast<uint32_t>(std::llround(coefficient)));
    const Expr term = coefficient == 1 ? value : value * factor;
    return sum.defined() ? sum + term : term;
}

// The points p and -p have coefficients of equal size, so each row needs only the sum or the difference of
// their values. Written this way, the rows share those.
Expr sum_over_opposite_points(const std::vector<double> &row, const std::vector<Expr> &values,
                              const Matrix &matrix) {
    const auto opposite = [&](size_t column) {
        return column + 1 < row.size() && matrix[1][column] != 0 &&
               matrix[1][column] == -matrix[1][column + 1] &&
               std::abs(row[column]) == std::abs(row[column + 1]);
    };
    Expr sum;
    for (size_t j = 0; j < row.size(); j += opposite(j) ? 2 : 1) {
        sum = add_term(sum, row[j],
                       !opposite(j)           ? values[j]
                       : row[j] == row[j + 1] ? values[j] + values[j + 1]
                                              : values[j] - values[j + 1]);
    }
    return sum;
}

// The rows for the points p and -p are E + O and E - O, where E has the row's even powers and O its odd ones,
// or the reverse. Written this way, the two rows share E and O.
Expr parity_sum(const std::vector<double> &row, const std::vector<Expr> &values) {
    size_t leading = row.size() - 1;
    while (row[leading] == 0) {
        --leading;
    }
    std::array<Expr, 2> parts;
    double scale = leading == 0 || row[leading - 1] == 0 ? 1 : row[leading - 1];
    for (size_t j = 1 - leading % 2; j < leading && !values[j].type().is_float(); j += 2) {
        scale = std::fmod(row[j], scale) == 0 ? scale : 1;  // Integers can share only a whole factor.
    }
    for (size_t j = leading + 1; j-- > 0;) {
        const size_t part = (leading - j) % 2;
        parts[part] = add_term(parts[part], part == 0 ? row[j] : row[j] / scale, values[j]);
    }
    return parts[1].defined() ? add_term(parts[0], scale, parts[1]) : parts[0];
}

}  // namespace

std::array<ProductAxis, 3> axes_of(const Contraction &product) {
    return {product.width, product.height, product.depth};
}

AxisIndices point_indices(const Contraction &product, const Expr &point) {
    const int width = i32(product.width.points());
    const int height = i32(product.height.points());
    return {point % width, point / width % height, point / (width * height) % i32(product.depth.points())};
}

Expr point_number(const Contraction &product, const AxisIndices &indices) {
    return (indices[2] * i32(product.height.points()) + indices[1]) * i32(product.width.points()) +
           indices[0];
}

std::vector<TransformStage> define_transform(const std::string &name, const Contraction &product,
                                             Matrix WinogradMatrices::*matrix, const TileVars &v,
                                             const Halide::Var &lane, const std::vector<Halide::Var> &others,
                                             TileFunction tile) {
    // The width is transformed first on the way in and last on the way out, since it is the axis along which
    // the tensors are dense.
    const bool forward = matrix != &WinogradMatrices::result;
    const std::array<ProductAxis, 3> axes = axes_of(product);
    const auto matrix_of = [&](const ProductAxis &axis) {
        return (product.is_exact ? whole_winograd_matrices(axis.outputs, axis.kernel_taps)
                                 : winograd_matrices(axis, product.sums_positions)).*
               matrix;
    };
    const auto inputs = [&](const ProductAxis &axis) {
        return axis.is_transformed() ? std::ssize(matrix_of(axis).front()) : 1;
    };
    std::array<int64_t, 3> extents = {inputs(axes[0]), inputs(axes[1]), inputs(axes[2])};
    std::vector<Halide::Var> arguments = {lane, v.in_tile[0], v.in_tile[1], v.in_tile[2]};
    arguments.insert(arguments.end(), others.begin(), others.end());

    std::vector<TransformStage> stages;
    for (const int axis : forward ? std::array{0, 1, 2} : std::array{2, 1, 0}) {
        if (!axes[axis].is_transformed()) {
            continue;
        }
        const Matrix rows = matrix_of(axes[axis]);
        std::vector<Expr> values;
        for (int j = 0; j < extents[axis]; ++j) {
            AxisIndices at = {v.in_tile[0], v.in_tile[1], v.in_tile[2]};
            at[axis] = j;
            values.push_back(tile(at));
        }
        std::vector<Expr> sums(rows.size());
        std::ranges::transform(rows, sums.begin(), [&](const std::vector<double> &row) {
            return forward ? parity_sum(row, values) : sum_over_opposite_points(row, values, rows);
        });

        Func stage(name + "_along_" + "xyz"[axis]);
        stage(arguments) = mux(v.in_tile[axis], sums);
        extents[axis] = std::ssize(rows);
        stages.push_back({stage, axis, extents});
        tile = [stage, arguments](const AxisIndices &at) -> Expr {
            std::vector<Expr> call(arguments.begin(), arguments.end());
            std::ranges::copy(at, call.begin() + 1);
            return stage(call);
        };
    }
    return stages;
}

}  // namespace tilewright
