#include "compiler/emit/scratch_bound.h"

#include <Halide.h>

#include "compiler/emit/c_block.h"
#include "problem/size_bounds.h"
#include "runtime/workspace.h"

namespace tilewright {
namespace {

namespace ir = Halide::Internal;
using Halide::Expr;

struct Unbounded : std::exception {};

// The least and the most that an expression can be, as formulas of the problem's `?`s.
struct Span {
    Size least, most;

    bool is_point() const { return least.is_same_as(most); }
};

// Halide has made a function of each parallel loop's body, in which the variables keep their names. So this
// goes into such a function where it is called.
class Allocations : public ir::IRVisitor {
public:
    Allocations(const Halide::Module &module, const Sizes &sizes) : module_(module) {
        const ir::LoweredFunc main = module.get_function_by_name(module.name());
        for (size_t i = 0; i < sizes.size(); ++i) {
            parameters_[fmt::format("size{}", i)] = sizes[i];
        }
        main.body.accept(this);
    }

    // Allocations that share a name are in different branches.
    Size total() const {
        Size sum = 0;
        for (const auto &[name, bytes] : bytes_) {
            sum = sum + bytes + int64_t{TW_BLOCK_OVERHEAD};
        }
        return sum;
    }

private:
    using IRVisitor::visit;

    // A variable lies from `first` to `last`, which can mention only the variables before it.
    struct Binding {
        std::string name;
        Expr first, last;
        std::optional<Span> range = {};
    };

    void visit(const ir::LetStmt *let) override {
        const auto *call = let->value.as<ir::Call>();
        const bool is_captured = call != nullptr && call->is_intrinsic(ir::Call::load_typed_struct_member);
        let->value.accept(this);
        within({is_captured ? "" : let->name, let->value, let->value}, let->body);
    }

    void visit(const ir::For *loop) override {
        within({loop->name, loop->min, loop->min + loop->extent - 1}, loop->body);
    }

    void visit(const ir::Call *call) override {
        IRVisitor::visit(call);
        if (call->name == "halide_do_par_for") {
            const ir::LoweredFunc task =
                module_.get_function_by_name(call->args[0].as<ir::Variable>()->name.substr(2));
            within({task.args[1].name, call->args[1], call->args[1] + call->args[2] - 1}, task.body);
        }
    }

    // Halide puts a large allocation on the heap even if its schedule asks for the stack.
    void visit(const ir::Allocate *allocate) override {
        const int64_t element = int64_t{allocate->type.bytes()} * allocate->type.lanes();
        const int64_t fixed = allocate->constant_allocation_size();
        const bool is_on_stack = allocate->memory_type == Halide::MemoryType::Register ||
                                 (allocate->memory_type != Halide::MemoryType::Heap && fixed > 0 &&
                                  ir::can_allocation_fit_on_stack((fixed + allocate->padding) * element));
        if (!is_on_stack && !allocate->new_expr.defined()) {
            Size elements = 1;
            for (const Expr &extent : allocate->extents) {
                elements = elements * greater(range_of(extent, bindings_.size()).most, 0);
            }
            Size &bytes = bytes_[allocate->name];
            bytes = greater(bytes, (elements + allocate->padding) * element);
        }
        allocate->body.accept(this);
    }

    void within(const Binding &binding, const ir::Stmt &body) {
        bindings_.push_back(binding);
        body.accept(this);
        bindings_.pop_back();
    }

    Span range_of(const std::string &name, size_t visible) {
        while (visible > 0 && bindings_[visible - 1].name != name) {
            --visible;
        }
        if (visible == 0) {
            return parameters_.contains(name) ? Span{parameters_[name], parameters_[name]}
                                              : throw Unbounded();
        }
        Binding &binding = bindings_[visible - 1];
        if (!binding.range) {
            const Span first = range_of(binding.first, visible - 1);
            binding.range = {first.least, binding.first.same_as(binding.last)
                                              ? first.most
                                              : range_of(binding.last, visible - 1).most};
        }
        return binding.range.value_or(Span{});
    }

    // The expression can mention the first `visible` bindings.
    Span range_of(const Expr &expression, size_t visible) {
        const auto of = [&](const Expr &part) { return range_of(part, visible); };
        if (const std::optional<int64_t> number = ir::as_const_int(expression)) {
            return {*number, *number};
        }
        if (const auto *variable = expression.as<ir::Variable>()) {
            return range_of(variable->name, visible);
        }
        if (const auto *let = expression.as<ir::Let>()) {
            return of(ir::substitute(let->name, let->value, let->body));
        }
        if (const auto *cast = expression.as<ir::Cast>(); cast != nullptr && cast->value.type().is_int()) {
            return of(cast->value);
        }
        if (const auto *select = expression.as<ir::Select>()) {
            const auto [a, b] = std::pair(of(select->true_value), of(select->false_value));
            return {lesser(a.least, b.least), greater(a.most, b.most)};
        }
        if (const auto *sum = expression.as<ir::Add>()) {
            const auto [a, b] = std::pair(of(sum->a), of(sum->b));
            return {a.least + b.least, a.most + b.most};
        }
        if (const auto *difference = expression.as<ir::Sub>()) {
            const auto [a, b] = std::pair(of(difference->a), of(difference->b));
            return {a.least - b.most, a.most - b.least};
        }
        if (const auto *minimum = expression.as<ir::Min>()) {
            const auto [a, b] = std::pair(of(minimum->a), of(minimum->b));
            return {lesser(a.least, b.least), lesser(a.most, b.most)};
        }
        if (const auto *maximum = expression.as<ir::Max>()) {
            const auto [a, b] = std::pair(of(maximum->a), of(maximum->b));
            return {greater(a.least, b.least), greater(a.most, b.most)};
        }
        if (const auto *product = expression.as<ir::Mul>()) {
            return product_range(of(product->a), of(product->b));
        }
        if (const auto *quotient = expression.as<ir::Div>()) {
            return quotient_range(of(quotient->a), of(quotient->b));
        }
        if (const auto *remainder = expression.as<ir::Mod>()) {
            return {0, of(remainder->b).most - 1};
        }
        throw Unbounded();
    }

    static Span product_range(Span a, Span b) {
        Span range = {a.least * b.least, a.least * b.least};
        for (const Size corner : {a.least * b.most, a.most * b.least, a.most * b.most}) {
            range = {lesser(range.least, corner), greater(range.most, corner)};
        }
        return range;
    }

    // Halide's quotients round down, and those of `Size`s toward zero.
    static Span quotient_range(Span a, Span b) {
        if (!b.is_point() || !surely(b.least)) {
            // No divisor makes a magnitude grow, since Halide takes a quotient by zero to be zero.
            const Size magnitude = greater(a.most, 0 - a.least);
            return {0 - magnitude, magnitude};
        }
        const auto rounded_down = [&](Size size) { return size / b.least - below(size % b.least, 0); };
        return {rounded_down(a.least), rounded_down(a.most)};
    }

    const Halide::Module &module_;
    std::map<std::string, Size> parameters_;
    std::vector<Binding> bindings_;
    std::map<std::string, Size> bytes_;
};

}  // namespace

std::optional<Size> scratch_bound(const Halide::Module &module, const Sizes &sizes) try {
    return Allocations(module, sizes).total();
} catch (const Unbounded &) {
    return std::nullopt;
}

std::string scratch_text(const std::string &symbol, Size bytes) {
    Block block;
    block.add("return {};", block(bytes));
    return block.after(fmt::format("static int64_t {}_scratch(const int64_t *given)", symbol));
}

std::string most_scratch_text(const std::string &symbol, Size bytes) {
    SizeBounds bounds([](Size field) {
        const int64_t index = field.formula()->operands[0];
        return SizeRange{Size::given(2 * index, field.least()), Size::given(2 * index + 1, field.least())};
    });
    return scratch_text(symbol + "_most", bounds.of(bytes).most);
}

}  // namespace tilewright
