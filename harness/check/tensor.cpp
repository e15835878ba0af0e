#include "harness/check/tensor.h"

#include <algorithm>

#include "harness/check/dice.h"
#include "harness/check/ops/ops.h"
#include "harness/check/quantised_fills.h"
#include "harness/check/storage.h"
#include "problem/operands.h"
#include "support/integers.h"

namespace tilewright {

Tensor random_tensor(const Shape &shape, DataType type, Fill fill, uint64_t seed) {
    // Drawing from a table is many times faster than drawing and rounding each value.
    constexpr int64_t most_table_entries = 1 << 16;
    Tensor tensor{shape, std::vector<float>(saturating_product(shape))};
    Dice dice(seed);
    const auto draw = [&] {
        return fill == Fill::small_integers
                   ? static_cast<float>(dice.between(-3, 3))
                   : static_cast<float>(stored_value(dice.normal() * (is_floating(type) ? 1 : 4), type));
    };
    if (std::ssize(tensor.values) <= most_table_entries) {
        std::ranges::generate(tensor.values, draw);
        return tensor;
    }
    std::vector<float> table(most_table_entries);
    std::ranges::generate(table, draw);
    uint64_t bits = 0;
    for (size_t i = 0; i < tensor.values.size(); ++i) {
        bits = i % 4 == 0 ? dice.bits() : bits / most_table_entries;
        tensor.values[i] = table[bits % most_table_entries];
    }
    return tensor;
}

Operands random_operands(const Problem &problem, Fill fill, uint64_t seed) {
    const ReferenceShapes shapes = reference_shapes(problem);
    Operands operands;
    operands.source = random_tensor(shapes.source, problem->dtype, fill, 3 * seed);
    const auto *convolution = problem.as<Convolution>();
    if (convolution != nullptr) {
        operands.weight = random_tensor(shapes.weight, convolution->weight_type(), fill, 3 * seed + 1);
    }
    if (convolution != nullptr && convolution->packs_weights() && convolution->bias != Bias::none) {
        operands.bias = random_tensor({shapes.result[1]}, convolution->bias_type(), fill, 3 * seed + 2);
    }
    for (const Operand &other : other_operands(problem)) {
        const uint64_t own_seed = seed + ((operands.others.size() + 1) << 32);
        Tensor &tensor = operands.others.emplace_back(
            random_tensor({other.shape.begin(), other.shape.end()}, other.type, fill, own_seed));
        if (other.role == Role::indices && problem.as<Elementwise>() != nullptr) {
            // A few of them lie outside the axis, at either end.
            const std::vector<AxisMap> &map = problem.get<Elementwise>().map;
            const int64_t extent =
                problem->input[std::ranges::find(map, MapKind::gather, &AxisMap::kind) - map.begin()];
            Dice dice(own_seed);
            std::ranges::generate(tensor.values,
                                  [&] { return static_cast<float>(dice.between(-1, extent)); });
        }
    }
    if (convolution != nullptr && convolution->is_quantised()) {
        QuantisedFiller filler(*convolution, operands, seed);
        fill == Fill::small_integers ? filler.near_zero_points() : filler.whole_ranges();
    }
    make_storable(problem, operands);
    return operands;
}

void make_storable(const Problem &problem, Operands &operands) {
    const auto pass_through = [](const Storage &storage, Tensor &tensor) {
        std::vector<std::byte> bytes(storage.bytes());
        tensor.wholes.clear();
        // A large integer gets low bits that no f32 has, to show a kernel that computes in f32.
        for (size_t i = 0; is_integer(storage.type()) && i < tensor.values.size(); ++i) {
            const int64_t whole = truncated_to(tensor.values[i], storage.type());
            tensor.wholes.push_back(std::abs(tensor.values[i]) > 0x1p25F && whole > 0
                                        ? whole ^ static_cast<int64_t>(i % 2)
                                        : whole);
        }
        storage.store(tensor, bytes);
        tensor = storage.load(bytes);
    };
    const Storages storages(problem);
    if (!is_floating(problem->dtype) ||
        (problem.as<Convolution>() == nullptr && problem.as<Pad>() == nullptr)) {
        pass_through(storages.source, operands.source);
    }
    for (const auto &[storage, tensor] :
         {std::pair(&storages.weight, &operands.weight), std::pair(&storages.bias, &operands.bias),
          std::pair(&storages.weight_zero_point, &operands.weight_zero_point)}) {
        if (*storage && is_integer((*storage)->type())) {
            pass_through(**storage, *tensor);
        }
    }
    for (size_t i = 0; i < operands.others.size(); ++i) {
        pass_through(storages.others[i], operands.others[i]);
    }
    std::visit([&](const auto &op) { bring_into_range(op, operands); }, problem);
}

std::vector<int64_t> unflatten(int64_t flat, const Shape &shape) {
    std::vector<int64_t> index(shape.size());
    for (size_t axis = shape.size(); axis-- > 0; flat /= shape[axis]) {
        index[axis] = flat % shape[axis];
    }
    return index;
}

int64_t flat_index(const Shape &shape, std::span<const int64_t> index) {
    int64_t flat = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
        flat = flat * shape[axis] + (shape[axis] == 1 ? 0 : index[index.size() - shape.size() + axis]);
    }
    return flat;
}

void advance(std::vector<int64_t> &index, const Shape &shape) {
    for (size_t axis = shape.size(); axis-- > 0; index[axis] = 0) {
        if (++index[axis] < shape[axis]) {
            return;
        }
    }
}

}  // namespace tilewright
