#include "schedules/passes/skipping.h"

#include <set>
#include <stdexcept>

namespace tilewright {
namespace {

using Halide::Expr;
using namespace Halide::Internal;

// A mark is a call whose name is this and then the flag's. It takes the flag too, so that Halide computes
// that first.
constexpr std::string_view skipping_mark = "tilewright_skipped_unless_";

class SkipUnlessFlagged : public IRMutator {
    using IRMutator::visit;

    Expr visit(const Call *call) override {
        if (!call->name.starts_with(skipping_mark)) {
            return IRMutator::visit(call);
        }
        unplaced_flags_.insert(call->name.substr(skipping_mark.size()));
        return mutate(call->args[0]);
    }

    Stmt visit(const ProducerConsumer *stage) override {
        if (stage->is_producer) {
            produced_.insert(stage->name);
        }
        return IRMutator::visit(stage);
    }

    // Marks come after their flag's producer, so a block's rest is searched first.
    Stmt visit(const Block *block) override {
        Stmt rest = mutate(block->rest);
        const Names marked_in_rest = unplaced_flags_;
        const Stmt first = mutate(block->first);
        for (const std::string &flag : marked_in_rest) {
            if (produced_.erase(flag) > 0) {
                unplaced_flags_.erase(flag);
                rest = IfThenElse::make(Load::make(Halide::Int(32), flag, 0, {}, {}, const_true(), {}) != 0,
                                        rest);
            }
        }
        return Block::make(first, rest);
    }

    // A missed flag would cost only speed, and so would go unnoticed.
    Stmt visit(const Allocate *buffer) override {
        Stmt mutated = IRMutator::visit(buffer);
        if (unplaced_flags_.contains(buffer->name)) {
            throw std::logic_error("found nothing to skip for " + buffer->name);
        }
        return mutated;
    }

    using Names = std::set<std::string>;
    Names unplaced_flags_, produced_;
};

}  // namespace

Expr skipped_unless(const Expr &flag, const Expr &value) {
    return Call::make(value.type(), std::string(skipping_mark) + flag.as<Call>()->name, {value, flag},
                      Call::PureExtern);
}

void add_skipping_pass(Halide::Pipeline &pipeline) {
    pipeline.add_custom_lowering_pass(new SkipUnlessFlagged);  // The pipeline deletes it.
}

}  // namespace tilewright
