#include "schedules/passes/joining.h"

#include <functional>

namespace tilewright {
namespace {

using namespace Halide::Internal;

// Replaces the outermost parallel loop that produces a Func.
class TaskLoopRewriter : public IRMutator {
public:
    TaskLoopRewriter(std::string func, std::function<Stmt(const For *)> rewrite)
        : func_(std::move(func)), rewrite_(std::move(rewrite)) {}

private:
    using IRMutator::visit;

    Stmt visit(const For *loop) override {
        return loop->for_type == ForType::Parallel && loop->name.starts_with(func_ + '.') ? rewrite_(loop)
                                                                                          : loop;
    }

    std::string func_;
    std::function<Stmt(const For *)> rewrite_;
};

// The first stage moves, with all that is worked out for it, into the second's loop. Its output needs no
// allocation, whereas the second's is only in scope from there on.
class JoinTaskLoops : public IRMutator {
public:
    JoinTaskLoops(std::string first, std::string second)
        : first_(std::move(first)), second_(std::move(second)) {}

private:
    using IRMutator::visit;

    Stmt visit(const Block *block) override {
        const std::string task = unique_name("joined_task");
        const Stmt one_task =
            TaskLoopRewriter(first_, [&](const For *loop) {
                return LetStmt::make(loop->name, loop->min + Variable::make(Halide::Int(32), task),
                                     loop->body);
            }).mutate(block->first);
        if (one_task.same_as(block->first)) {
            return IRMutator::visit(block);
        }
        Stmt joined =
            TaskLoopRewriter(second_, [&](const For *loop) {
                const Stmt before =
                    LetStmt::make(task, Variable::make(Halide::Int(32), loop->name) - loop->min, one_task);
                return For::make(loop->name, loop->min, loop->extent, loop->for_type, loop->partition_policy,
                                 loop->device_api, Block::make(before, loop->body));
            }).mutate(block->rest);
        // If the second loop is not in the rest of this block, both are in its first part.
        return joined.same_as(block->rest) ? IRMutator::visit(block) : joined;
    }

    std::string first_, second_;
};

}  // namespace

void add_joining_pass(Halide::Pipeline &pipeline, const std::string &first, const std::string &second) {
    pipeline.add_custom_lowering_pass(new JoinTaskLoops(first, second));  // The pipeline deletes it.
}

}  // namespace tilewright
