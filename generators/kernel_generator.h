// The generators, one for each pipeline of a kernel.
#pragma once

#include <string>

#include <Halide.h>

#include "generators/buffers.h"
#include "generators/numerics.h"
#include "problem/problem.h"
#include "schedules/tiling/plan.h"

namespace tilewright {

// Each takes a valid problem and a valid plan for it, and gives a module with one function, `name`, whose
// buffers are those of `make_signature`.
using GeneratePipeline = Halide::Module(const Problem &problem, const Plan &plan,
                                        const Halide::Target &target, const std::string &name);
GeneratePipeline generate_contraction, generate_textbook, generate_packing, generate_gather;

// What they share: the problem and the plan as parameters, and buffers whose types follow from them.
template <typename Derived>
class KernelGenerator : public Halide::Generator<Derived> {
public:
    static Halide::Module build(const Problem &problem, const Plan &plan, const Halide::Target &target,
                                const std::string &name,
                                const Halide::AutoschedulerParams &autoscheduler = {}) {
        const auto generator = Derived::create(Halide::GeneratorContext(target, autoscheduler), name, name);
        generator->problem_ = problem;
        generator->plan_ = plan;
        generator->signature_ = make_signature(problem, plan);
        return generator->build_module(name);
    }

protected:
    using InputBuffer = Halide::GeneratorInput<Halide::Buffer<>>;
    using OutputBuffer = Halide::GeneratorOutput<Halide::Buffer<>>;

    InputBuffer *add_dense_input(const std::string &name, const BufferShape &shape) {
        return this->template add_input<Halide::Buffer<>>(name, storage_type(shape.type),
                                                          i32(std::ssize(shape.extents)));
    }

    OutputBuffer *add_dense_output(const std::string &name, const BufferShape &shape) {
        return this->template add_output<Halide::Buffer<>>(name, storage_type(shape.type),
                                                           i32(std::ssize(shape.extents)));
    }

    Problem problem_;
    Plan plan_;
    Signature signature_;

private:
    friend Derived;
    KernelGenerator() = default;
};

}  // namespace tilewright
