// Goes through a graph in order, and gives each tensor a view. What a view alone cannot do becomes a step.
#include "network/chains.h"
#include "network/layouts.h"
#include "network/nodes.h"
#include "network/streaming_steps.h"
#include "problem/text.h"

namespace tilewright::network {
namespace {

auto lies_as(const Format &format) {
    return [format](const View &view) { return view.type == format.type && view.is_dense(format.order); };
}

class Lowering {
public:
    explicit Lowering(const Graph &graph)
        : graph_(graph), unknowns_(graph.unknowns), readers_(graph.readers()), layouts_(graph, program_) {}

    Program run() {
        for (id_ = 0; id_ < graph_.size(); ++id_) {
            name_ = node().name;
            refusing_at(name_, [&] {
                views_.push_back(
                    std::visit([&](const auto &operation) { return lowered(operation); }, node().operation));
            });
        }
        for (size_t i = 0; i < graph_.outputs.size(); ++i) {
            name_ = graph_.outputs[i].name;
            copy(views_[graph_.outputs[i].id], layouts_.output(i));
        }
        const auto argument = [&](const Port &port) {
            return Argument{port.name, graph_[port.id].shape, graph_[port.id].type};
        };
        std::ranges::transform(graph_.inputs, std::back_inserter(program_.inputs), argument);
        std::ranges::transform(graph_.outputs, std::back_inserter(program_.outputs), argument);
        program_.unknowns = unknowns_;
        program_.rule_origins = graph_.rule_origins;
        program_.metadata = graph_.metadata;
        place_buffers(program_);
        return std::move(program_);
    }

private:
    const Node &node() const { return graph_[id_]; }
    const View &source() const { return views_[node().inputs[0]]; }

    View lowered(const op::Input & /*input*/) {
        const auto index = std::ranges::find(graph_.inputs, id_, &Port::id) - graph_.inputs.begin();
        return given(Buffer::input, index, node().shape, node().type);
    }

    View lowered(const op::Constant &constant) { return stored(constant.array); }
    View lowered(const op::Expand & /*expand*/) { return source().broadcast(node().shape); }
    View lowered(const op::Transpose &transpose) { return source().transposed(transpose.order); }
    View lowered(const op::Slice &slice) {
        return source().sliced(slice.axis, slice.start, node().shape[slice.axis], slice.step);
    }

    // Where elements must move, as in a pixel shuffle, they go straight to where they are wanted if that can
    // be seen in the source's shape.
    View lowered(const op::Reshape & /*reshape*/) {
        if (const std::optional<View> view = source().reshaped(node().shape)) {
            return *view;
        }
        const Format plain = {natural_order(node().rank()), source().type};
        View result = layouts_.destination(id_, plain);
        if (!result.reshaped(source().shape)) {
            result = layouts_.allocate(node().shape, plain);
        }
        copy(source(), result.reshaped(source().shape).value_or(View{}));
        return result;
    }

    View lowered(const op::Concat & /*concat*/) {
        const View whole = layouts_.destination(id_, format_like(source()));
        for (size_t part = 0; part < node().inputs.size(); ++part) {
            copy(views_[node().inputs[part]], layouts_.part_of(whole, id_, part));
        }
        return whole;
    }

    View lowered(const op::Cast & /*cast*/) {
        const Format format = {source().order(unknowns_), node().type};
        return copy(source(),
                    destination_if(format, [&](const View &view) { return view.type == format.type; }));
    }

    View lowered(const op::Elementwise & /*elementwise*/) {
        return chain(elementwise_step(node().rank()), source().broadcast(node().shape));
    }

    View lowered(const op::Norm & /*norm*/) { throw std::logic_error("a norm was not spelled out"); }
    View lowered(const op::SecondResult & /*result*/) { return second_results_.at(node().inputs[0]); }

    View lowered(const op::Kernel &kernel) {
        return std::visit([&](const auto &op) { return lowered(op, Step{kernel, "", {}, {}}); },
                          kernel.problem);
    }

    View lowered(const Convolution &op, const Step &step) {
        return op.is_weight_gradient()  ? weight_gradient(step)
               : op.is_input_gradient() ? input_gradient(step)
                                        : convolution(step, node().as<op::Kernel>()->input_steps);
    }

    View lowered(const Elementwise & /*op*/, Step step) {
        if (node().inputs.size() > 1) {
            step.tensors.push_back(address_of(dense(node().inputs[1], {{0}, DataType::i32}), unknowns_));
        }
        return chain(step, source());
    }

    View lowered(const Streaming & /*op*/, const Step &step) {
        const View result = layouts_.destination(id_, format_like(source()));
        add(placed(step, source(), {}, result, unknowns_));
        return result;
    }

    View lowered(const Reduce &op, Step step) {
        const Format format = {source().order(unknowns_), node().type};
        View result = layouts_.destination(id_, format);
        std::optional<View> second;
        if (op.has_second_output()) {
            // The kernel has one type and one set of strides for both of its results.
            const auto are_alike = [&](View view) {
                view.buffer = result.buffer;
                view.offset = result.offset;
                return view.type == result.type && view.is_same_as(result);
            };
            second = second_destination(node().shape, {result.order(unknowns_), result.type}, are_alike);
            if (!are_alike(*second)) {
                result = layouts_.allocate(node().shape, {second->order(unknowns_), second->type});
            }
        }
        step = placed(step, source(), {}, result, unknowns_);
        if (second) {
            step.tensors.push_back(address_of(*second, unknowns_));
        }
        add(step);
        return result;
    }

    View lowered(const Pad & /*op*/, Step step) {
        const bool is_planar = source().order(unknowns_) == natural_order(node().rank()) || node().rank() < 3;
        step.problem->layout = is_planar ? Layout::channels_first : Layout::channels_last;
        const Format format = {order_of(step.problem->layout, node().rank()), node().type};
        step.tensors.push_back(address_of(dense(node().inputs[0], format), unknowns_));
        return finish(step, dense_destination(format));
    }

    // Gives a convolution or a gradient of one its type, its arithmetic and any weights, and returns the
    // format of its tensors.
    Format prepare_convolution(Step &step) {
        auto &problem = step.problem.get<Convolution>();
        Format format = layouts_.format_of_convolution(id_);
        const std::vector<Id> &inputs = node().inputs;
        problem.dtype = format.type;
        problem.math = graph_.precision.math != Math::fast ? graph_.precision.math : problem.math;
        if (inputs.size() > 2 || problem.bias != Bias::none) {
            problem.bias = format.type == DataType::f32 ? Bias::tensor_type : Bias::f32;
        }
        for (size_t i = 1; i < inputs.size() && problem.packs_weights(); ++i) {
            const Format plain = {natural_order(graph_[inputs[i]].rank()),
                                  i == 1 ? format.type : DataType::f32};
            step.weights.push_back(address_of(dense(inputs[i], plain), unknowns_));
        }
        return format;
    }

    View input_gradient(Step step) {
        const Format format = prepare_convolution(step);
        step.tensors.push_back(address_of(dense(node().inputs[0], format), unknowns_));
        return finish(step, dense_destination(format));
    }

    View weight_gradient(Step step) {
        const Format format = prepare_convolution(step);
        for (const Id input : node().inputs) {
            step.tensors.push_back(address_of(dense(input, format), unknowns_));
        }
        return finish(step, dense_destination({natural_order(node().rank()), format.type}));
    }

    View convolution(Step step, const Steps &input_steps) {
        auto &problem = step.problem.get<Convolution>();
        const Format format = prepare_convolution(step);

        // A part of a concatenation, or a slice of channels, is read or written where it lies.
        const auto within = [&](const View &view, DataType type) {
            return problem.layout == Layout::channels_last && view.type == type ? view.channels_within() : 0;
        };
        Fusion &fusion = problem.fusion;
        fusion.input_within = within(source(), format.type);
        step.tensors.push_back(
            address_of(fusion.input_within > 0 ? source() : dense(node().inputs[0], format), unknowns_));
        fusion.input_chain = fused_chain(input_steps, source().shape, format, step);
        fusion.chain = fused_chain(node().steps, node().shape, format, step);
        const View wanted = layouts_.destination(id_, format);
        // A result that is only wanted in f32, as a network's output may be, is not rounded on its way there.
        if (wanted.type == DataType::f32 && format.type != DataType::f32 && readers_[id_].size() == 1) {
            fusion.output_type = DataType::f32;
        }
        fusion.output_within = within(wanted, problem.result_type());
        // Where the width is not known, a tile that may cross rows divides to find each of its positions.
        if (problem.is_dynamic()) {
            step.merge_pointwise_axes(unknowns_);
        }
        return finish(step, fusion.output_within > 0
                                ? wanted
                                : dense_destination({format.order, problem.result_type()}));
    }

    // Adds the operands, which a convolution needs dense, to the step's tensors.
    Chain fused_chain(const Steps &steps, const Sizes &shape, const Format &format, Step &step) {
        Chain chain = fused_chain_of(graph_, steps, shape);
        auto operand = chain.operands.begin();
        for (const Id id : operands_of(steps)) {
            Shape order = natural_order(graph_[id].rank());
            if (operand->kind == StepOperand::full) {
                // The operand may lack the result's leading axes of 1.
                const int64_t missing = std::ssize(shape) - graph_[id].rank();
                order = format.order;
                std::erase_if(order, [&](int64_t axis) { return axis < missing; });
                std::ranges::for_each(order, [&](int64_t &axis) { axis -= missing; });
            }
            const View view = dense(id, {order, views_[id].type});
            (operand++)->type = view.type;
            step.tensors.push_back(address_of(view, unknowns_));
        }
        return chain;
    }

    View dense_destination(const Format &format) { return destination_if(format, lies_as(format)); }

    // Where the kernel's second result is wanted, if that suits; and otherwise a new buffer.
    template <typename Suits>
    View second_destination(const Sizes &shape, const Format &format, const Suits &suits) {
        for (const Id reader : readers_[id_]) {
            if (reader != Graph::caller && graph_[reader].is<op::SecondResult>()) {
                const View wanted = layouts_.destination(reader, format);
                return second_results_[id_] =
                           suits(wanted) ? wanted : layouts_.allocate(wanted.shape, format);
            }
        }
        return layouts_.allocate(shape, format);
    }

    // For a pad or a convolution. A second result, whether moments or a bias's gradient, is dense and f32.
    View finish(Step step, const View &result) {
        step.tensors.push_back(address_of(result, unknowns_));
        if (const std::vector<TensorType> results = step.results(); results.size() > 1) {
            const Format plain = {natural_order(std::ssize(results[1].shape)), DataType::f32};
            step.tensors.push_back(
                address_of(second_destination(results[1].shape, plain, lies_as(plain)), unknowns_));
        }
        add(step);
        return result;
    }

    View chain(Step step, const View &start) {
        step.problem.get<Elementwise>().chain = chain_of(graph_, node().steps, node().shape);
        std::vector<View> operands;
        for (const Id id : operands_of(node().steps)) {
            operands.push_back(views_[id].broadcast(node().shape));
        }
        const View result = layouts_.destination(id_, format_like(start));
        add(placed(std::move(step), start, operands, result, unknowns_));
        return result;
    }

    // The node's result lies as its source does, and is narrowed if that is.
    Format format_like(const View &view) const {
        const bool is_narrowed = view.type != graph_[node().inputs[0]].type;
        return {view.order(unknowns_), is_narrowed ? layouts_.inner_type(node().type) : node().type};
    }

    template <typename Suits>
    View destination_if(const Format &format, const Suits &suits) {
        const View view = layouts_.destination(id_, format);
        return suits(view) ? view : layouts_.allocate(node().shape, format);
    }

    // The tensor itself if it lies so, or else a copy, which later readers share.
    View dense(Id id, const Format &format) {
        const auto suits = lies_as(format);
        if (suits(views_[id])) {
            return views_[id];
        }
        std::vector<View> &copies = copies_[id];
        if (const auto found = std::ranges::find_if(copies, suits); found != copies.end()) {
            return *found;
        }
        if (const Array *array = graph_.constant(id)) {
            const View view = stored(array->converted(format.type).transposed(format.order));
            return copies.emplace_back(view.transposed(inverse_order(format.order)));
        }
        return copies.emplace_back(copy(views_[id], layouts_.allocate(graph_[id].shape, format)));
    }

    View copy(const View &from, const View &to) {
        if (!from.is_same_as(to)) {
            add(placed(elementwise_step(from.rank()), from, {}, to, unknowns_));
        }
        return to;
    }

    View given(Buffer::Kind kind, int64_t index, const Sizes &shape, DataType type) {
        program_.buffers.push_back({kind, static_cast<int>(index), product_of(shape) * element_bytes(type)});
        return View::dense(static_cast<int>(program_.buffers.size() - 1), type, shape,
                           natural_order(std::ssize(shape)));
    }

    View stored(const Array &array) {
        program_.constants.push_back(array);
        return given(Buffer::constant, std::ssize(program_.constants) - 1, sizes_of(array.shape()),
                     array.type());
    }

    // Reading the problem back from its text validates it, and shows that a user could build it alone.
    void add(Step step) {
        step.name = name_;
        step.problem = parse_problem(to_text(step.problem));
        program_.steps.push_back(std::move(step));
    }

    const Graph &graph_;
    const Unknowns &unknowns_;
    std::vector<std::set<Id>> readers_;
    Program program_;
    Layouts layouts_;
    std::deque<View> views_;
    std::map<Id, std::vector<View>> copies_;
    std::map<Id, View> second_results_;  // By their kernels.
    Id id_ = 0;
    std::string name_;
};

// A constant that was only ever read in another type or order is left out of the weights file.
void drop_unused_constants(Program &program) {
    std::set<int> used;
    for (const Step &step : program.steps) {
        std::ranges::transform(step.weights, std::inserter(used, used.end()), &Address::buffer);
        std::ranges::transform(step.tensors, std::inserter(used, used.end()), &Address::buffer);
    }
    std::vector<Array> kept;
    for (int i = 0; i < std::ssize(program.buffers); ++i) {
        Buffer &buffer = program.buffers[i];
        if (buffer.kind == Buffer::constant && used.contains(i)) {
            kept.push_back(program.constants[buffer.index]);
            buffer.index = static_cast<int>(kept.size() - 1);
        } else if (buffer.kind == Buffer::constant) {
            buffer = {};
        }
    }
    program.constants = std::move(kept);
}

}  // namespace

Program lower(const Graph &graph) {
    Program program = Lowering(graph).run();
    drop_unused_constants(program);
    share_packings(program);
    return program;
}

}  // namespace tilewright::network
