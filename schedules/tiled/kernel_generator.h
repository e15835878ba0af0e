// The base of the tuned forms' generators. Each makes one pipeline of a kernel.
#pragma once

#include <map>
#include <string>

#include <Halide.h>

#include "generators/elements.h"
#include "generators/epilogue.h"
#include "generators/numerics.h"
#include "problem/ops/pad.h"
#include "schedules/passes/peepholes.h"
#include "schedules/tiled/buffers.h"
#include "schedules/tiling/plan/merged_rows.h"
#include "schedules/tiling/plan/pad_plan.h"
#include "schedules/tiling/plan/weight_gradient_plan.h"

namespace tilewright {

struct GeneratedPipeline {
    Halide::Module module;
    Sizes sizes;               // The function takes an int for each of these, before its output.
    std::string autoschedule;  // The schedule as source text, if an autoscheduler chose it.
};

// Asks for a module with one function, `name`, that takes the pipeline's buffers in their order.
struct PipelineRequest {
    const KernelPipeline &pipeline;
    Halide::Target target;
    std::string name;
};

// Each of these takes a valid problem and a valid plan for it.
using ConvolutionPipeline = GeneratedPipeline(const Convolution &, const ConvolutionPlan &,
                                              const PipelineRequest &);
using GradientPipeline = GeneratedPipeline(const Convolution &, const WeightGradientPlan &,
                                           const PipelineRequest &);
ConvolutionPipeline generate_convolution, generate_packing, generate_safe_range, generate_filter_loads;
GradientPipeline generate_weight_gradient, generate_bias_gradient, generate_gradient_guard;
GeneratedPipeline generate_pad(const Pad &problem, const PadPlan &plan, const PipelineRequest &request);

// The parameters for dynamic sizes are only known once the pipeline has been defined. This adds them after
// the other `arguments`.
GeneratedPipeline compile_pipeline(Halide::Pipeline pipeline, std::vector<Halide::Argument> arguments,
                                   const PipelineRequest &request);

using InputBuffer = Halide::GeneratorInput<Halide::Buffer<>>;
using OutputBuffer = Halide::GeneratorOutput<Halide::Buffer<>>;

// A generator that is given a problem and a plan, and has the buffers of one of the kernel's pipelines.
template <typename Derived, typename PlanKind = ConvolutionPlan, typename Kind = Convolution>
class KernelGenerator : public Halide::Generator<Derived> {
public:
    static GeneratedPipeline build(const Kind &problem, const PlanKind &plan,
                                   const PipelineRequest &request) {
        const auto generator =
            Derived::create(Halide::GeneratorContext(request.target), request.name, request.name);
        generator->plan_ = plan;
        generator->problem_ = as_seen_by(plan, problem);
        generator->pipeline_ = request.pipeline;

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
        return compile_pipeline(pipeline, arguments, request);
    }

    virtual void configure() {
        for (const auto &[role, pointer, shape, offset] : pipeline_.inputs) {
            inputs_[role] = this->template add_input<Halide::Buffer<>>(role, buffer_type(shape.type),
                                                                       i32(std::ssize(shape.axes())));
        }
        for (const auto &[role, pointer, shape, offset] : pipeline_.outputs) {
            outputs_[role] = this->template add_output<Halide::Buffer<>>(role, buffer_type(shape.type),
                                                                         i32(std::ssize(shape.axes())));
        }
    }

    // A generator whose schedule goes beyond Halide's directives adds its lowering passes here.
    virtual void add_passes(Halide::Pipeline & /*pipeline*/) const {}

protected:
    bool has(std::string_view role) const { return pipeline_.find(role) != nullptr; }
    InputBuffer &in(const std::string &role) const { return *inputs_.at(role); }
    OutputBuffer &out(const std::string &role) const { return *outputs_.at(role); }
    const BufferShape &shape_of(std::string_view role) const { return pipeline_.find(role)->shape; }

    // Tells Halide the extents and strides of these buffers.
    void bound(std::initializer_list<std::string> roles) const {
        for (const std::string &role : roles) {
            inputs_.contains(role) ? set_dense_bounds(in(role), shape_of(role))
                                   : set_dense_bounds(out(role), shape_of(role));
        }
    }

    // Bounds an input and gives it, or gives an undefined Func if the pipeline has no such input.
    Halide::Func in_if_any(const std::string &role) const {
        if (!has(role)) {
            return {};
        }
        bound({role});
        return in(role);
    }

    // Gives the buffer an empty pure definition, so that only its updates write to it.
    static void leave_undefined(OutputBuffer &buffer) {
        buffer(std::vector<Halide::Var>(buffer.dimensions())) = Halide::undef(buffer.type());
    }

    Kind problem_;
    PlanKind plan_;

private:
    friend Derived;
    KernelGenerator() = default;

    KernelPipeline pipeline_;
    std::map<std::string, InputBuffer *> inputs_;
    std::map<std::string, OutputBuffer *> outputs_;
};

}  // namespace tilewright
