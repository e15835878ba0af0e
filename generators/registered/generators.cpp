// The generators that Halide's own tools see, one under the name of each op. A generator reads its problem
// from its GeneratorParams, puts the op's definition between its buffers, and applies the plain schedule.
#include <Halide.h>

#include "compiler/toolchain/target.h"
#include "generators/numerics.h"
#include "generators/on_buffers.h"
#include "generators/sizes.h"
#include "problem/dimensions.h"
#include "problem/dynamic.h"
#include "problem/layout.h"
#include "problem/operands.h"
#include "problem/text.h"
#include "schedules/autoscheduler.h"
#include "schedules/definition.h"
#include "schedules/passes/keep_uneven_shuffles.h"
#include "schedules/tiling/planner.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Func;

// A tensor that the problem does not have gets no buffer.
std::vector<Operand> tensors_of(const Problem &problem) {
    std::vector<Operand> tensors = unpacked_operands(problem);
    std::erase_if(tensors, [](const Operand &tensor) { return tensor.is_absent(); });
    return tensors;
}

Sizes buffer_extents(const Operand &tensor, const Problem &problem) {
    const bool is_weight = tensor.role == (problem->is_weight_gradient() ? Role::result : Role::weight);
    const bool is_bias = tensor.role == Role::bias || tensor.role == Role::second_result;
    return is_bias     ? tensor.shape
           : is_weight ? weight_extents_in_memory(problem.get<Convolution>())
                       : extents_in_memory(tensor.shape, tensor.layout, problem->dtype);
}

// A modest CPU of the target's kind. The machine that runs the build has no say, so that builds are
// repeatable.
CpuMachine machine_for(const Halide::Target &target, int cores) {
    const int vector_bytes = target.natural_vector_size<float>() * i32(f32_bytes);
    const Isa isa = target.arch != Halide::Target::X86 ? Isa::aarch64
                    : vector_bytes == 64               ? Isa::avx512
                    : vector_bytes == 32               ? Isa::avx2
                                                       : Isa::x86_64;
    CpuMachine machine = Target{isa, false}.machine();
    machine.cores = cores;
    return machine;
}

// Halide runs the autoscheduler itself, after `generate`. This one stands in for the user's choice, and runs
// that with the corrections of schedules/autoscheduler.h.
Halide::AutoschedulerParams corrected(Halide::AutoschedulerParams chosen) {
    static const std::string name = [] {
        const auto run = [](const Halide::Pipeline &pipeline, const Halide::Target &target,
                            Halide::AutoschedulerParams parameters, Halide::AutoSchedulerResults *results) {
            parameters.name = parameters.extra.extract("corrected").mapped();
            *results = autoschedule(pipeline, target, parameters);
        };
        Halide::Pipeline::add_autoscheduler("Corrected", run);
        return "Corrected";
    }();
    chosen.extra["corrected"] = std::exchange(chosen.name, name);
    return chosen;
}

class OpGenerator : public Halide::Generator<OpGenerator> {
public:
    // These are the keys of the problem text. One that is left empty keeps its default.
    using Key = GeneratorParam<std::string>;
    std::array<Key, 23> keys = {{{"input", ""},
                                 {"weight", ""},
                                 {"bias", ""},
                                 {"groups", ""},
                                 {"stride", ""},
                                 {"dilation", ""},
                                 {"padding", ""},
                                 {"output_padding", ""},
                                 {"padding_mode", ""},
                                 {"activation", ""},
                                 {"mode", ""},
                                 {"value", ""},
                                 {"dtype", ""},
                                 {"math", ""},
                                 {"layout", ""},
                                 {"output_layout", ""},
                                 {"output_dtype", ""},
                                 {"steps", ""},
                                 {"input_steps", ""},
                                 {"upsample", ""},
                                 {"weight_dtype", ""},
                                 {"input_zero_point", ""},
                                 {"weight_zero_point", ""}}};

    GeneratorParam<std::string> planner{"schedule", "cpu"};
    GeneratorParam<int> cores{"cores", 8, 1, most_cores};

    void configure() {
        std::string text = name();
        for (const Key &key : keys) {
            text += key.value().empty() ? "" : fmt::format(" {}={}", key.name(), key.value());
        }
        problem_ = parse_problem(text);

        // Halide would not let a buffer have the name of a GeneratorParam.
        for (const Operand &tensor : tensors_of(problem_)) {
            const std::string buffer = tensor.name + "_tensor";
            const int rank = i32(std::ssize(buffer_extents(tensor, problem_)));
            if (tensor.is_written()) {
                outputs_.push_back(add_output<Buffer<>>(buffer, element_type(tensor.type), rank));
            } else {
                inputs_.push_back(add_input<Buffer<>>(buffer, element_type(tensor.type), rank));
            }
        }
    }

    void generate() {
        take_sizes_from_buffers();
        std::vector<Func> inputs;
        inputs.reserve(inputs_.size());
        for (const Input<Buffer<>> *buffer : inputs_) {
            inputs.push_back(*buffer);
        }
        const Definition definition = problem_.as<Pad>() != nullptr
                                          ? define_on_buffers(problem_.get<Pad>(), inputs)
                                          : define_on_buffers(problem_.get<Convolution>(), inputs);
        for (size_t i = 0; i < outputs_.size(); ++i) {
            const Func &values = definition.outputs[i];
            (*outputs_[i])(values.args()) = values(values.args());
        }
        bound_buffers();

        if (!using_autoscheduler()) {
            PlanOptions options;
            options.schedule = schedule_named(planner.value());
            const DefinitionPlan plan = make_plain_plan(problem_, machine_for(get_target(), cores), options);
            schedule_definition(problem_, plan, definition, *outputs_.front());
        }
    }

    void schedule() {
        if (Halide::Pipeline pipeline = get_pipeline(); get_target().arch == Halide::Target::ARM) {
            add_keep_uneven_shuffles_pass(pipeline);
        }
    }

    Halide::GeneratorContext context() const override {
        const Halide::GeneratorContext given = Generator::context();
        return using_autoscheduler()
                   ? Halide::GeneratorContext(given.target(), corrected(given.autoscheduler_params()))
                   : given;
    }

private:
    // The tensors that are read come first, as in `tensors_of`.
    auto dim(size_t tensor, size_t axis) const {
        return tensor < inputs_.size() ? inputs_[tensor]->dim(static_cast<int>(axis))
                                       : outputs_[tensor - inputs_.size()]->dim(static_cast<int>(axis));
    }

    // Each `?` is the extent of the first buffer that has it for one.
    Expr extent_for(const ShapeField &field, Size size) const {
        const std::vector<Operand> tensors = tensors_of(problem_);
        for (size_t tensor = 0; tensor < tensors.size(); ++tensor) {
            const Sizes extents = buffer_extents(tensors[tensor], problem_);
            for (size_t axis = 0; axis < extents.size(); ++axis) {
                if (extents[axis].is_same_as(size)) {
                    return dim(tensor, axis).extent();
                }
            }
        }
        refuse("{}=?: a generator can leave a number to run time only if it is an extent of a buffer",
               field.name);
    }

    void take_sizes_from_buffers() {
        std::vector<Expr> given;
        for (const ShapeField &field : shape_fields(problem_)) {
            given.push_back(field.slot ? extent_for(field, Size::given(std::ssize(given), field.least)) : 0);
        }
        bind_sizes(given);
        if (problem_->is_dynamic()) {
            for (const ShapeRule &rule : shape_rules(problem_)) {
                add_requirement(i32(rule.holds) != 0,
                                "the buffers' extents are not valid:", std::string(rule.status));
            }
        }
    }

    // The strides stay free, but for the innermost.
    void bound_buffers() {
        const std::vector<Operand> tensors = tensors_of(problem_);
        const std::vector<Operand> typical_tensors = tensors_of(typical(problem_));
        for (size_t tensor = 0; tensor < tensors.size(); ++tensor) {
            const Sizes extents = buffer_extents(tensors[tensor], problem_);
            const Sizes estimates = buffer_extents(typical_tensors[tensor], typical(problem_));
            for (size_t axis = 0; axis < extents.size(); ++axis) {
                dim(tensor, axis).set_bounds(0, i32(extents[axis])).set_estimate(0, i32(estimates[axis]));
            }
        }
    }

    Problem problem_;
    std::vector<Input<Buffer<>> *> inputs_;
    std::vector<Output<Buffer<>> *> outputs_;
};

}  // namespace
}  // namespace tilewright

HALIDE_REGISTER_GENERATOR(tilewright::OpGenerator, conv)
HALIDE_REGISTER_GENERATOR(tilewright::OpGenerator, conv_grad_input)
HALIDE_REGISTER_GENERATOR(tilewright::OpGenerator, conv_grad_weight)
HALIDE_REGISTER_GENERATOR(tilewright::OpGenerator, conv_transpose)
HALIDE_REGISTER_GENERATOR(tilewright::OpGenerator, pad)
HALIDE_REGISTER_GENERATOR(tilewright::OpGenerator, pad_grad)
