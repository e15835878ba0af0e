// The base of the tuned forms' generators. Each makes one pipeline of a kernel.
#pragma once

#include <string>

#include <Halide.h>

#include "generators/epilogue.h"
#include "generators/numerics.h"
#include "problem/problem.h"
#include "schedules/passes/peepholes.h"
#include "schedules/tiled/buffers.h"
#include "schedules/tiling/plan/merged_rows.h"
#include "schedules/tiling/plan/plan.h"

namespace tilewright {

struct GeneratedPipeline {
    Halide::Module module;
    Sizes sizes;               // The function takes an int for each of these, before its output.
    std::string autoschedule;  // The schedule as source text, if an autoscheduler chose it.
    bool has_second_output = false;
};

// Such a function takes a valid problem and a valid plan for it. It gives a module with one function, `name`,
// whose buffers are those of `make_signature`.
using GeneratePipeline = GeneratedPipeline(const Problem &problem, const Plan &plan,
                                           const Halide::Target &target, const std::string &name);
GeneratePipeline generate_convolution, generate_packing, generate_weight_gradient, generate_bias_gradient,
    generate_safe_range, generate_gradient_guard, generate_pad;

using InputBuffer = Halide::GeneratorInput<Halide::Buffer<>>;
using OutputBuffer = Halide::GeneratorOutput<Halide::Buffer<>>;

// A generator that is given a problem and a plan, and derives its buffers from them.
template <typename Derived, typename PlanKind = ConvolutionPlan>
class KernelGenerator : public Halide::Generator<Derived> {
public:
    static GeneratedPipeline build(const Problem &problem, const Plan &plan, const Halide::Target &target,
                                   const std::string &name) {
        const auto generator = Derived::create(Halide::GeneratorContext(target), name, name);
        generator->plan_ = std::get<PlanKind>(plan);
        generator->problem_ = as_seen_by(generator->plan_, problem);
        generator->signature_ = make_signature(problem, plan);

        // The parameters for dynamic sizes are only known once the generator has run, so `build_module` would
        // not list them.
        Halide::Internal::AbstractGenerator &made = *generator;
        Halide::Pipeline pipeline = made.build_pipeline();
        generator->add_passes(pipeline);
        add_peepholes(pipeline);
        std::vector<Halide::Argument> arguments;
        for (const auto &info : made.arginfos()) {
            if (info.dir == Halide::Internal::ArgInfoDirection::Input) {
                const Halide::Parameter input = made.input_parameter(info.name).front();
                arguments.emplace_back(
                    input.name(),
                    input.is_buffer() ? Halide::Argument::InputBuffer : Halide::Argument::InputScalar,
                    input.type(), input.dimensions(), input.get_argument_estimates());
            }
        }
        Sizes sizes;
        for (const auto &[size, parameter] : take_size_parameters()) {
            arguments.push_back(parameter);
            sizes.push_back(size);
        }
        return {pipeline.compile_to_module(arguments, name, target, Halide::LinkageType::ExternalPlusArgv),
                sizes, "", pipeline.outputs().size() > 1};
    }

    // A generator whose schedule goes beyond Halide's directives adds its lowering passes here.
    virtual void add_passes(Halide::Pipeline & /*pipeline*/) const {}

protected:
    InputBuffer *add_dense_input(const std::string &name, const BufferShape &shape) {
        return this->template add_input<Halide::Buffer<>>(name, storage_type(shape.type),
                                                          i32(std::ssize(shape.axes())));
    }

    OutputBuffer *add_dense_output(const std::string &name, const BufferShape &shape) {
        return this->template add_output<Halide::Buffer<>>(name, storage_type(shape.type),
                                                           i32(std::ssize(shape.axes())));
    }

    // Gives the buffer an empty pure definition, so that only its updates write to it.
    static void leave_undefined(OutputBuffer &buffer) {
        buffer(std::vector<Halide::Var>(buffer.dimensions())) = Halide::undef(buffer.type());
    }

    Problem problem_;
    PlanKind plan_;
    Signature signature_;

private:
    friend Derived;
    KernelGenerator() = default;
};

}  // namespace tilewright
