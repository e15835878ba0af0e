#include "schedules/passes/buffer_aliasing.h"

#include <numeric>

#include "generators/sizes.h"

namespace tilewright {
namespace {

using Halide::Expr;
using namespace Halide::Internal;

constexpr int aligned_floats = 32;  // Halide's code generator assumes that a buffer is this aligned.

Expr floats_in(const Allocate &buffer) {
    return std::reduce(buffer.extents.begin(), buffer.extents.end(), Expr(1), std::multiplies{});
}

// Moves the source into the sums' buffer, `lead` floats from its start. With one buffer, LLVM knows that the
// two overlap.
class MoveSource : public IRMutator {
public:
    MoveSource(const BufferAliasing &aliasing, Expr lead) : aliasing_(aliasing), lead_(std::move(lead)) {}

private:
    using IRMutator::visit;

    Expr moved(const Expr &index) {
        const int lanes = index.type().lanes();
        const Expr lead = cast(index.type().element_of(), lead_);
        if (const Ramp *ramp = index.as<Ramp>(); ramp != nullptr && ramp->base.type().is_scalar()) {
            return Ramp::make(ramp->base + lead, ramp->stride, lanes);
        }
        return index + (lanes > 1 ? Broadcast::make(lead, lanes) : lead);
    }
    static ModulusRemainder moved(const ModulusRemainder &alignment) {
        return alignment + ModulusRemainder(aligned_floats, 0);
    }

    Expr visit(const Load *load) override {
        return load->name != aliasing_.source
                   ? IRMutator::visit(load)
                   : Load::make(load->type, aliasing_.sums, moved(load->index), load->image, load->param,
                                load->predicate, moved(load->alignment));
    }
    Stmt visit(const Store *store) override {
        return store->name != aliasing_.source
                   ? IRMutator::visit(store)
                   : Store::make(aliasing_.sums, store->value, moved(store->index), store->param,
                                 store->predicate, moved(store->alignment));
    }
    Stmt visit(const Free *free) override {
        return free->name == aliasing_.source || free->name == aliasing_.sums ? Evaluate::make(0)
                                                                              : Stmt(free);
    }

    // The points must now be taken in order, so a parallel loop over them becomes serial. It is wrapped in a
    // parallel loop of one iteration, so that Halide still compiles it as a function of its own.
    Stmt visit(const For *loop) override {
        if (loop->for_type != ForType::Parallel) {
            return IRMutator::visit(loop);
        }
        const auto around = [&](const std::string &name, const Expr &min, const Expr &extent, ForType type,
                                const Stmt &body) {
            return For::make(name, min, extent, type, loop->partition_policy, loop->device_api, body);
        };
        return around(loop->name + ".once", 0, 1, ForType::Parallel,
                      around(loop->name, loop->min, loop->extent, ForType::Serial, mutate(loop->body)));
    }

    const BufferAliasing &aliasing_;
    Expr lead_;
};

class MergeBuffers : public IRMutator {
public:
    explicit MergeBuffers(BufferAliasing aliasing) : aliasing_(std::move(aliasing)) {}

private:
    using IRMutator::visit;

    // The outer of the two allocations is removed, and the inner one makes room for both.
    Stmt visit(const Allocate *buffer) override {
        if (buffer->name != aliasing_.source && buffer->name != aliasing_.sums) {
            return IRMutator::visit(buffer);
        }
        (buffer->name == aliasing_.source ? source_floats_ : sum_floats_) = floats_in(*buffer);
        if (!source_floats_.defined() || !sum_floats_.defined()) {
            const Stmt body = mutate(buffer->body);
            return source_floats_.defined() && sum_floats_.defined() ? body : Stmt(buffer);
        }
        // The sums of a point must end before its source starts. If that holds for the first and the last, it
        // holds for all.
        const int points = i32(aliasing_.points);
        const Expr least = max(sum_floats_ / points, sum_floats_ - source_floats_ + source_floats_ / points);
        const Expr lead = simplify((least + aligned_floats - 1) / aligned_floats * aligned_floats);
        const Stmt body = MoveSource(aliasing_, lead).mutate(buffer->body);
        return Allocate::make(aliasing_.sums, buffer->type, buffer->memory_type,
                              {simplify(lead + source_floats_)}, const_true(),
                              Block::make(body, Free::make(aliasing_.sums)), {}, {}, buffer->padding);
    }

    BufferAliasing aliasing_;
    Expr source_floats_, sum_floats_;
};

}  // namespace

void add_buffer_aliasing_pass(Halide::Pipeline &pipeline, const BufferAliasing &aliasing) {
    pipeline.add_custom_lowering_pass(new MergeBuffers(aliasing));  // The pipeline deletes it.
}

}  // namespace tilewright
