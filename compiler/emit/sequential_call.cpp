#include "compiler/emit/sequential_call.h"

#include "problem/dynamic.h"
#include "problem/operands.h"

namespace tilewright {
namespace {

std::string_view c_type(DataType type) {
    const int64_t bytes = element_bytes(type);
    return type == DataType::f32  ? "TW_F32"
           : type == DataType::i8 ? "TW_I8"
           : bytes == 1           ? "TW_U8"
           : bytes == 2           ? "TW_TWO_BYTES"
           : bytes == 4           ? "TW_I32"
                                  : "TW_I64";
}

class SequentialCall {
public:
    SequentialCall(Block &block, const Op &op)
        : block_(block), size_(op), type_(c_type(op.dtype)), shape_(array(op.input)) {}

    std::string text(const Take &op) { return indexing(op, "TW_TAKE", "input"); }
    std::string text(const Put &op) {
        block_.add("tw_copy({}, output, 0, input, 0, {});", type_, block_(product_of(size_(op.input))));
        return indexing(op, fmt::format("(tw_combine){}", static_cast<int>(op.combine)), "updates");
    }
    std::string text(const TopK &op) {
        return fmt::format("tw_top_k({}, {}, {}, {:d}, input, output, indices)", type_, shape_, number(op.k),
                           op.largest);
    }
    std::string text(const NonZero &op) {
        return fmt::format("tw_nonzero({}, {}, {}, input, output, count)", op.input.size(), shape_,
                           block_(product_of(size_(op.input))));
    }
    std::string text(const Suppress &op) {
        return fmt::format(
            "tw_suppress({}, {}, {}, {:d}, input, order, candidates, threshold, output, count)", shape_,
            number(op.classes), number(op.most), op.centred);
    }
    std::string text(const Range &op) {
        return fmt::format("tw_range({}, {}, {}, input, output)", type_, number(op.count), number(op.first));
    }
    std::string text(const CumSum &op) {
        return fmt::format("tw_cumsum({}, {}, {:d}, {:d}, input, output)", type_, shape_, op.exclusive,
                           op.reverse);
    }
    std::string text(const Random &op) {
        return fmt::format("tw_random({}, {}, input, output)", number(op.count), op.stream);
    }

private:
    std::string number(const int64_t &own) { return block_(size_(own)); }
    std::string array(const Shape &own) {
        return fmt::format("(const int64_t[]){{{}}}", block_.listed(size_(own)));
    }

    std::string indexing(const Indexing &op, std::string_view how, std::string_view from) {
        return fmt::format("tw_index({}, {}, {}, {}, {}, {}, indices, {}, output)", type_, how,
                           op.input.size(), shape_, c_type(op.index_type), array(op.indices), from);
    }

    Block &block_;
    SizeOf size_;
    std::string_view type_;
    std::string shape_;
};

}  // namespace

void add_sequential_call(Block &block, const Problem &problem) {
    for (const Operand &operand : problem->operands()) {
        block.add("if ((uintptr_t){0} % sizeof *{0} != 0) return TW_MISALIGNED;", operand.name);
    }
    const auto add = [&]<typename Kind>(const Kind &op) {
        if constexpr (std::derived_from<Kind, Sequential>) {
            const std::string call = SequentialCall(block, op).text(op);
            block.add("status = {};", call);
        }
    };
    std::visit(add, problem);
}

}  // namespace tilewright
