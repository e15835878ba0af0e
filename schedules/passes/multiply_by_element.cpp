#include "schedules/passes/multiply_by_element.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <map>
#include <optional>
#include <set>

#include <climits>

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Internal::Broadcast;
using Halide::Internal::Call;
using Halide::Internal::For;
using Halide::Internal::Load;
using Halide::Internal::Ramp;
using Halide::Internal::Stmt;
using Halide::Internal::Store;

template <typename Value>
using ByExpr = std::map<Expr, Value, Halide::Internal::IRDeepCompare>;

constexpr int register_lanes = 4;
constexpr int usable_registers = 30;  // LLVM spills unless it has two to spare.
constexpr int most_unrolled_steps = 4;
constexpr int most_unrolled_multiplies = 192;  // This is for a loop that is unrolled whole.
constexpr int most_multiplies_in_turn = 96;

int registers_for(const Halide::Type &type) {
    constexpr int register_bits = 128;
    return (type.bits() * type.lanes() + register_bits - 1) / register_bits;
}

// Changes each load that an expression always makes, and whose index has no variable that is bound within it.
// The function is given a broadcast load together with its broadcast.
class LoadChanger : public Halide::Internal::IRMutator {
public:
    using Change = std::function<Expr(const Expr &whole, const Load &load)>;
    explicit LoadChanger(Change change) : change_(std::move(change)) {}

private:
    using IRMutator::visit;

    Expr visit(const Load *load) override { return change_(load, *load); }
    Expr visit(const Broadcast *broadcast) override {
        const auto *load = broadcast->value.as<Load>();
        return load != nullptr ? change_(broadcast, *load) : IRMutator::visit(broadcast);
    }
    Expr visit(const Halide::Internal::Let *let) override { return let; }
    Expr visit(const Call *call) override {
        return call->is_intrinsic(Call::if_then_else) ? call : IRMutator::visit(call);
    }

    Change change_;
};

void for_each_load(const Stmt &statement, const std::function<void(const Expr &, const Load &)> &look) {
    LoadChanger([&](const Expr &whole, const Load &load) {
        look(whole, load);
        return whole;
    }).mutate(statement);
}

// Widens the terms of an address and not their sum. LLVM can then advance it by one addition in each turn.
class WidenTerms : public Halide::Internal::IRMutator {
    using IRMutator::visit;

    Expr visit(const Halide::Internal::Cast *cast) override {
        const auto widened = [&](const Expr &term) { return mutate(Halide::cast<int64_t>(term)); };
        if (cast->type == Halide::Int(64) && cast->value.type() == Halide::Int(32)) {
            if (const auto *sum = cast->value.as<Halide::Internal::Add>()) {
                return widened(sum->a) + widened(sum->b);
            }
            if (const auto *product = cast->value.as<Halide::Internal::Mul>()) {
                return widened(product->a) * widened(product->b);
            }
        }
        return IRMutator::visit(cast);
    }
};

// A straight line of updates to the vectors of one register tile.
class Updates {
public:
    // Gives nothing if `body` does anything else. A loop inside it is unrolled, if that has a few single
    // steps.
    static std::optional<Updates> of(const Stmt &body) {
        Updates updates;
        return updates.append(body) && !updates.stores_.empty() ? std::optional(updates) : std::nullopt;
    }

    int multiplies() const { return multiplies_; }

    // Gives `count` copies, in which `variable` counts up from `first`.
    Updates unrolled(const std::string &variable, const Expr &first, int count) const {
        Updates all;
        for (int step = 0; step < count; ++step) {
            all.append(substitute(variable, first + step, statement()));
        }
        return all;
    }

    // Gives nothing if no broadcast values are neighbours, or if their vectors would not fit beside the tile.
    std::optional<Updates> by_element() const {
        const ByExpr<Expr> lanes = lanes_of_vectors();
        LoadChanger changer([&](const Expr &whole, const Load & /*load*/) {
            return lanes.contains(whole) ? lanes.at(whole) : whole;
        });
        Updates changed = *this;
        for (Stmt &store : changed.stores_) {
            store = changer.mutate(store);
        }
        return !lanes.empty() && changed.registers() <= usable_registers ? std::optional(changed)
                                                                         : std::nullopt;
    }

    // LLVM moves no load across a prefetch, so one among the updates would keep values waiting in registers.
    Stmt statement() const {
        std::vector<Stmt> all = prefetches_;
        all.insert(all.end(), stores_.begin(), stores_.end());
        return Halide::Internal::Block::make(all);
    }

private:
    bool append(const Stmt &statement) {
        using namespace Halide::Internal;
        if (const auto *block = statement.as<Block>()) {
            return append(block->first) && append(block->rest);
        }
        if (const auto *let = statement.as<LetStmt>()) {
            const std::optional<Updates> body = is_pure(let->value) ? of(let->body) : std::nullopt;
            return body && append(substitute(let->name, let->value, body->statement()));
        }
        if (const auto *loop = statement.as<For>()) {
            const auto steps = static_cast<int>(as_const_int(loop->extent).value_or(0));
            const std::optional<Updates> step =
                0 < steps && steps < 2 * most_unrolled_steps ? of(loop->body) : std::nullopt;
            return step && step->multiplies_ <= usable_registers &&
                   multiplies_ + steps * step->multiplies_ <= most_unrolled_multiplies &&
                   append(step->unrolled(loop->name, loop->min, steps).statement());
        }
        if (const auto *evaluate = statement.as<Evaluate>();
            evaluate != nullptr && is_prefetch(evaluate->value)) {
            prefetches_.push_back(WidenTerms().mutate(statement));
            return true;
        }
        const auto *store = statement.as<Store>();
        return store != nullptr && append(*store);
    }

    bool append(const Store &store) {
        using namespace Halide::Internal;
        const auto *ramp = store.index.as<Ramp>();
        if (ramp == nullptr || !is_const(ramp->base) || !is_const_one(store.predicate) ||
            store.param.defined() || (!stores_.empty() && store.name != sums_)) {
            return false;
        }
        Expr value = store.value;
        while (const Call *pair = Call::as_intrinsic(value, {Call::return_second})) {
            if (!append(Evaluate::make(pair->args[0]))) {
                return false;
            }
            value = pair->args[1];
        }
        sums_ = store.name;
        multiplies_ += registers_for(value.type());
        stores_.push_back(
            Store::make(sums_, value, store.index, store.param, store.predicate, store.alignment));
        return true;
    }

    static bool is_prefetch(const Expr &value) {
        const auto *call = value.as<Call>();
        return call != nullptr && call->name.starts_with("llvm.prefetch");
    }

    // The broadcast loads of one buffer that lie at constant offsets from the first.
    struct Neighbourhood {
        const Load *first;
        std::map<int, std::vector<Expr>> broadcasts;
    };

    std::vector<Neighbourhood> neighbourhoods() const {
        std::vector<Neighbourhood> all;
        std::set<Expr, Halide::Internal::IRDeepCompare> seen;
        const auto add = [&](const Expr &whole, const Load &load) {
            if (whole.as<Broadcast>() == nullptr || load.type.is_vector() || load.type.bits() != 32 ||
                !is_const_one(load.predicate) || expr_uses_var(whole, sums_) || !seen.insert(whole).second) {
                return;
            }
            for (auto &[first, broadcasts] : all) {
                if (first->name != load.name || first->type != load.type) {
                    continue;
                }
                if (const auto offset = as_const_int(simplify(load.index - first->index))) {
                    broadcasts[static_cast<int>(*offset)].push_back(whole);
                    return;
                }
            }
            all.push_back({&load, {{0, {whole}}}});
        };
        for (const Stmt &store : stores_) {
            for_each_load(store, add);
        }
        return all;
    }

    // Maps each broadcast that has neighbours to a lane of the vector that holds them.
    ByExpr<Expr> lanes_of_vectors() const {
        using namespace Halide::Internal;
        ByExpr<Expr> replacements;
        for (const auto &[first, broadcasts] : neighbourhoods()) {
            for (auto at = broadcasts.begin(); at != broadcasts.end();) {
                const int offset = at->first;
                unsigned run = 1;
                while (run < register_lanes && broadcasts.contains(offset + static_cast<int>(run))) {
                    ++run;
                }
                const int lanes = static_cast<int>(std::bit_floor(run));
                const Expr index = simplify(first->index + offset);
                // Halide refuses a vector that starts at a constant before its buffer's origin.
                if (lanes == 1 || is_negative_const(index)) {
                    ++at;
                    continue;
                }
                const Expr vector = Load::make(first->type.with_lanes(lanes), first->name,
                                               Ramp::make(index, make_one(index.type()), lanes), first->image,
                                               first->param, const_true(lanes), {});
                for (int lane = 0; lane < lanes; ++lane, ++at) {
                    for (const Expr &broadcast : at->second) {
                        replacements[broadcast] =
                            Shuffle::make({vector}, std::vector(broadcast.type().lanes(), lane));
                    }
                }
            }
        }
        return replacements;
    }

    // The sums are always in registers, and any other value is from its first use to its last.
    int registers() const {
        ByExpr<std::pair<size_t, size_t>> spans;
        for (size_t i = 0; i < stores_.size(); ++i) {
            for_each_load(stores_[i], [&](const Expr & /*whole*/, const Load &load) {
                const bool is_sum = load.name == sums_;
                spans.try_emplace(&load, is_sum ? 0 : i, i).first->second.second =
                    is_sum ? stores_.size() - 1 : i;
            });
        }
        std::vector<int> live(stores_.size());
        for (const auto &[value, span] : spans) {
            for (size_t i = span.first; i <= span.second; ++i) {
                live[i] += registers_for(value.type());
            }
        }
        return std::ranges::max(live);
    }

    std::string sums_;  // The tile's buffer.
    std::vector<Stmt> prefetches_, stores_;
    int multiplies_ = 0;
};

class MultiplyByElement : public Halide::Internal::IRMutator {
    using IRMutator::visit;

    Stmt visit(const For *loop) override {
        const std::optional<Updates> step = Updates::of(loop->body);
        if (!step) {
            return IRMutator::visit(loop);
        }
        // If no loop were left, LLVM would load the source once for all the tiles along N, and spill to hold
        // it.
        const int64_t half = Halide::Internal::as_const_int(loop->extent).value_or(INT_MAX) / 2;
        for (int steps = most_unrolled_steps; steps > 0; steps /= 2) {
            if (steps == 1 || (steps <= half && steps * step->multiplies() <= most_multiplies_in_turn)) {
                if (const Stmt rewritten = in_turns_of(steps, *loop, *step); rewritten.defined()) {
                    return rewritten;
                }
            }
        }
        return IRMutator::visit(loop);
    }

    //   for turn: `steps` steps
    //   if two more are left: two steps
    //   if one more is left: one step
    static Stmt in_turns_of(int steps, const For &loop, const Updates &step) {
        using namespace Halide::Internal;
        const Expr turn = Variable::make(Halide::Int(32), loop.name + ".turn");
        const std::optional<Updates> body =
            step.unrolled(loop.name, loop.min + turn * steps, steps).by_element();
        if (!body) {
            return {};
        }
        const Expr extent = max(loop.extent, 0);
        Stmt all = For::make(loop.name + ".turn", 0, simplify(extent / steps), loop.for_type,
                             loop.partition_policy, loop.device_api, body->statement());
        for (int left = steps / 2; left > 0; left /= 2) {
            const Expr is_left = simplify(extent % (2 * left) >= left);
            if (!is_const_zero(is_left)) {
                const Updates rest =
                    step.unrolled(loop.name, simplify(loop.min + extent - extent % (2 * left)), left);
                all =
                    Block::make(all, IfThenElse::make(is_left, rest.by_element().value_or(rest).statement()));
            }
        }
        return all;
    }
};

}  // namespace

void add_multiply_by_element_pass(Halide::Pipeline &pipeline) {
    pipeline.add_custom_lowering_pass(new MultiplyByElement);  // The pipeline deletes it.
}

}  // namespace tilewright
