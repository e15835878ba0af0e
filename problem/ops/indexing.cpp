#include "problem/ops/indexing.h"

#include "problem/dynamic.h"
#include "problem/operands.h"
#include "problem/validate.h"

namespace tilewright {
namespace {

constexpr auto combine_words = std::to_array<Spelling<Put::Combine>>(
    {{"replace", Put::replace}, {"add", Put::add}, {"mul", Put::mul}, {"max", Put::max}, {"min", Put::min}});

}  // namespace

void Indexing::visit(Keys &keys) {
    check_rank("input", input, 3, 8, "it is outer x the indexed axes x inner, and has at most 8");
    keys.shape("indices", indices, "1x100x1x1", 1);
    check_rank("indices", indices, 4, 4, "they are outer x count x inner x the numbers of one index");
    keys.allow_dynamic_extents(indices, "indices", 0);
    keys.type("index_dtype", index_type, DataType::i64, 1);
}

std::vector<Sequential::Rule> Indexing::own_rules() const {
    const SizeOf size(*this);
    const auto is_one_or = [&](size_t axis, const int64_t &extent) {
        return greater(equal(size(indices[axis]), 1), equal(size(indices[axis]), size(extent)));
    };
    return {{is_one_or(0, input.front()), "indices", "the first extent must be 1, or the input's"},
            {is_one_or(2, input.back()), "indices", "the third extent must be 1, or the input's last"},
            {equal(size(indices[3]), std::ssize(input) - 2), "indices",
             "the last extent must count the input's axes but for the first and the last"},
            {index_type >= DataType::i32 ? 1 : 0, "index_dtype", "an index is i32 or i64"}};
}

std::vector<Operand> Indexing::source_and_indices() const {
    const SizeOf size(*this);
    return {dense_operand("input", Role::source, dtype, size(input)),
            dense_operand("indices", Role::indices, index_type, size(indices))};
}

Sizes Indexing::indexed_shape() const {
    const SizeOf size(*this);
    return {size(input.front()), size(indices[1]), size(input.back())};
}

std::vector<Operand> Take::operands() const {
    std::vector<Operand> all = source_and_indices();
    all.push_back(dense_operand("output", Role::result, dtype, indexed_shape()));
    return all;
}

void Put::visit(Keys &keys) {
    Indexing::visit(keys);
    keys.word("combine", combine, combine_words, replace);
}

std::vector<Sequential::Rule> Put::own_rules() const {
    std::vector<Rule> all = Indexing::own_rules();
    all.insert(all.end(), combine == replace ? 0 : 1, computes());
    return all;
}

std::vector<Operand> Put::operands() const {
    std::vector<Operand> all = source_and_indices();
    all.push_back(dense_operand("updates", Role::other, dtype, indexed_shape()));
    all.push_back(dense_operand("output", Role::result, dtype, all.front().shape));
    return all;
}

}  // namespace tilewright
