// Goes through a graph in order, and gives each tensor a view. What a view alone cannot do becomes a call.
#include "network/lowering.h"

#include "network/chains.h"
#include "network/nodes.h"
#include "network/streaming_calls.h"
#include "problem/text.h"
#include "problem/validate.h"

namespace tilewright::network {
namespace {

auto lies_as(const Format &format) {
    return [format](const View &view) { return view.type == format.type && view.is_dense(format.order); };
}

// Memory is planned for the most that can be found. The network's rules hold each size within its `limit`.
Size most_found(Size size, int64_t limit, const Unknowns &unknowns) {
    return unknowns.stage(size) == 0 ? size : greater(lesser(unknowns.range(size).most, limit), 0);
}

void bound_buffers(std::span<Buffer> buffers, const Unknowns &unknowns) {
    for (Buffer &buffer : buffers) {
        const Size bytes = most_found(buffer.bytes, max_flat_elements * int64_t{sizeof(int64_t)}, unknowns);
        buffer.bytes = buffer.kind == Buffer::workspace && !bytes.is_same_as(buffer.bytes)
                           ? round_up(bytes, buffer_alignment)
                           : bytes;
    }
}

View given(Buffer::Kind kind, size_t index, const Sizes &shape, DataType type, Program &program) {
    program.buffers.push_back({kind, static_cast<int>(index), product_of(shape) * element_bytes(type)});
    return View::dense(static_cast<int>(program.buffers.size() - 1), type, shape,
                       natural_order(std::ssize(shape)));
}

// Reading the problem back from its text validates it, and shows that a user could build it alone.
void add_call(Call call, const std::string &name, const Unknowns &unknowns, Program &program) {
    call.name = name;
    call.is_needed = equal(call.emptiness(unknowns).of_any, 0);
    call.problem = parse_problem(to_text(call.problem));
    program.calls.push_back(std::move(call));
}

class Lowering {
public:
    Lowering(const Graph &graph, const std::vector<View> &inputs, const std::vector<Destination> &outputs,
             Draft &draft)
        : graph_(graph),
          unknowns_(graph.unknowns),
          readers_(graph.readers()),
          inputs_(inputs),
          outputs_(outputs),
          draft_(draft),
          program_(draft.program),
          layouts_(graph, program_, outputs) {}

    std::vector<View> run() {
        const size_t first_buffer = program_.buffers.size();
        for (id_ = 0; id_ < graph_.size(); ++id_) {
            name_ = node().name;
            refusing_at(name_, [&] {
                views_.push_back(
                    std::visit([&](const auto &operation) { return lowered(operation); }, node().operation));
            });
        }
        std::vector<View> results;
        for (size_t i = 0; i < graph_.outputs.size(); ++i) {
            name_ = graph_.outputs[i].name;
            const View &view = views_[graph_.outputs[i].id];
            results.push_back(
                refusing_at(name_, [&] { return copy(view, outputs_[i].place.value_or(view)); }));
        }
        bound_buffers(std::span(program_.buffers).subspan(first_buffer), unknowns_);
        return results;
    }

private:
    const Node &node() const { return graph_[id_]; }
    const View &source() const { return views_[node().inputs[0]]; }

    View lowered(const op::Input & /*input*/) {
        return inputs_[std::ranges::find(graph_.inputs, id_, &Port::id) - graph_.inputs.begin()];
    }

    View lowered(const op::Seed & /*seed*/) {
        return given(Buffer::seed, 0, node().shape, node().type, program_);
    }

    View lowered(const op::Finding &finding) {
        const View count =
            copy(source(), layouts_.allocate(node().shape, {natural_order(node().rank()), node().type}));
        program_.calls.back().finds = finding.number;
        return count;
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
        return chain(elementwise_call(node().rank()), source().broadcast(node().shape));
    }

    View lowered(const op::Matmul & /*matmul*/) { throw std::logic_error("a product was not spelled out"); }
    View lowered(const op::Norm & /*norm*/) { throw std::logic_error("a norm was not spelled out"); }
    View lowered(const op::Quantise & /*op*/) { throw std::logic_error("a quantiser was not spelled out"); }
    View lowered(const op::Dequantise & /*op*/) { return lowered(op::Quantise{}); }
    View lowered(const op::SecondResult & /*result*/) { return second_results_.at(node().inputs[0]); }

    View lowered(const op::Kernel &kernel) {
        return std::visit([&](const auto &op) { return lowered(op, Call{kernel, "", {}, {}}); },
                          kernel.problem);
    }

    View lowered(const Convolution &op, const Call &call) {
        return op.is_weight_gradient()  ? weight_gradient(call)
               : op.is_input_gradient() ? input_gradient(call)
                                        : convolution(call, node().as<op::Kernel>()->input_steps);
    }

    // The queries, keys and values are read where they lie, and the result lies as the queries do. That
    // undoes the transposes around the heads.
    View lowered(const Attention & /*op*/, Call call) {
        const std::vector<Id> &inputs = node().inputs;
        const bool have_one_type =
            std::ranges::all_of(inputs, [&](Id id) { return views_[id].type == source().type; });
        const Format format = {source().order(unknowns_), have_one_type ? source().type : DataType::f32};
        std::vector<View> views;
        for (const Id id : inputs) {
            const View &view = views_[id];
            views.push_back(view.type == format.type ? view
                                                     : dense(id, {view.order(unknowns_), format.type}));
        }
        Sizes scores = node().shape;
        scores.back() = views[Attention::key_operand].shape.rbegin()[1];
        const Steps &steps = node().as<op::Kernel>()->input_steps;
        call.problem.get<Attention>().chain = chain_of(graph_, steps, scores);
        for (const Id id : operands_of(steps)) {
            views.push_back(along_queries(id).broadcast(scores));
        }
        views.push_back(destination_if(format, [&](const View &view) { return view.type == format.type; }));
        call = placed_attention(std::move(call), views, unknowns_);
        add(call);
        fill_if_skipped(call, views.back());
        return views.back();
    }

    // Attention's vectors hold queries. One copy of a mask in that order serves every head and every layer.
    View along_queries(Id id) {
        const View &view = views_[id];
        Shape order = natural_order(view.rank());
        const auto varies = [&](int64_t axis) {
            return !view.shape[axis].is(1) && !view.strides[axis].is(0);
        };
        if (view.rank() < 2 || !varies(view.rank() - 2) || !varies(view.rank() - 1)) {
            return view;
        }
        std::swap(order.rbegin()[0], order.rbegin()[1]);
        return dense(id, {order, view.type});
    }

    View lowered(const Elementwise & /*op*/, Call call) {
        if (node().inputs.size() > 1) {
            call.tensors.push_back(address_of(dense(node().inputs[1], {{0}, DataType::i32}), unknowns_));
        }
        return chain(call, source());
    }

    View lowered(const Streaming & /*op*/, const Call &call) {
        const View result = layouts_.destination(id_, format_like(source()));
        add(placed(call, source(), {}, result, unknowns_));
        return result;
    }

    View lowered(const Reduce &op, Call call) {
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
        call = placed(call, source(), {}, result, unknowns_);
        if (second) {
            call.tensors.push_back(address_of(*second, unknowns_));
        }
        add(call);
        fill_if_skipped(call, result);
        if (second) {
            fill_if_skipped(call, *second);
        }
        return result;
    }

    View lowered(const Sequential & /*op*/, const Call &call) { return row_major(call); }
    View lowered(const Recurrent & /*op*/, const Call &call) { return row_major(call); }

    Address row_major_address(Id id) {
        return address_of(dense(id, {natural_order(graph_[id].rank()), graph_[id].type}), unknowns_);
    }

    View row_major(Call call) {
        for (const Id input : node().inputs) {
            call.tensors.push_back(row_major_address(input));
        }
        return finish(call, dense_destination({natural_order(node().rank()), node().type}));
    }

    View lowered(const Pad & /*op*/, Call call) {
        const bool is_planar = source().order(unknowns_) == natural_order(node().rank()) || node().rank() < 3;
        call.problem->layout = is_planar ? Layout::channels_first : Layout::channels_last;
        const Format format = {order_of(call.problem->layout, node().rank()), node().type};
        call.tensors.push_back(address_of(dense(node().inputs[0], format), unknowns_));
        return finish(call, dense_destination(format));
    }

    // The result lies as the source does, and a grid is row-major.
    View lowered(const Interpolation & /*op*/, Call call) {
        const int64_t rank = node().rank();
        const bool is_planar = source().order(unknowns_) == natural_order(rank) || rank < 3 || rank > 5;
        call.problem->layout = is_planar ? Layout::channels_first : Layout::channels_last;
        const Format format = {order_of(call.problem->layout, rank), format_like(source()).type};
        call.problem->dtype = format.type;
        call.tensors.push_back(address_of(dense(node().inputs[0], format), unknowns_));
        for (const Id grid : std::span(node().inputs).subspan(1)) {
            call.tensors.push_back(address_of(dense(grid, {natural_order(rank), DataType::f32}), unknowns_));
        }
        return finish(call, dense_destination(format));
    }

    // Gives a convolution or a gradient of one its type, its arithmetic and any weights, and returns the
    // format of its tensors.
    Format prepare_convolution(Call &call) {
        auto &problem = call.problem.get<Convolution>();
        Format format = layouts_.format_of_convolution(id_);
        const std::vector<Id> &inputs = node().inputs;
        problem.dtype = format.type;
        if (problem.is_quantised()) {
            // After the source come the weights, and last any zero point that comes with each call.
            const size_t count = inputs.size() - (problem.quantisation.input_zero_point ? 1 : 2);
            std::ranges::transform(std::span(inputs).subspan(1, count), std::back_inserter(call.weights),
                                   [&](Id id) { return row_major_address(id); });
            return format;
        }
        problem.math = graph_.precision.math != Math::fast ? graph_.precision.math : problem.math;
        if (inputs.size() > 2 || problem.bias != Bias::none) {
            problem.bias = format.type == DataType::f32 ? Bias::tensor_type : Bias::f32;
        }
        for (size_t i = 1; i < inputs.size() && problem.packs_weights(); ++i) {
            const Format plain = {natural_order(graph_[inputs[i]].rank()),
                                  i == 1 ? format.type : DataType::f32};
            call.weights.push_back(address_of(dense(inputs[i], plain), unknowns_));
        }
        return format;
    }

    View input_gradient(Call call) {
        const Format format = prepare_convolution(call);
        call.tensors.push_back(address_of(dense(node().inputs[0], format), unknowns_));
        return finish(call, dense_destination(format));
    }

    View weight_gradient(Call call) {
        const Format format = prepare_convolution(call);
        for (const Id input : node().inputs) {
            call.tensors.push_back(address_of(dense(input, format), unknowns_));
        }
        return finish(call, dense_destination({natural_order(node().rank()), format.type}));
    }

    View convolution(Call call, const Steps &input_steps) {
        auto &problem = call.problem.get<Convolution>();
        const Format format = prepare_convolution(call);

        // A part of a concatenation, or a slice of channels, is read or written where it lies.
        const auto within = [&](const View &view, DataType type) {
            return problem.layout == Layout::channels_last && view.type == type ? view.channels_within() : 0;
        };
        Fusion &fusion = problem.fusion;
        fusion.input_within = within(source(), format.type);
        call.tensors.push_back(
            address_of(fusion.input_within > 0 ? source() : dense(node().inputs[0], format), unknowns_));
        if (!problem.quantisation.input_zero_point) {
            call.tensors.push_back(row_major_address(node().inputs.back()));
        }
        fusion.input_chain = fused_chain(input_steps, source().shape, format, call);
        fusion.chain = fused_chain(node().steps, node().shape, format, call);
        const View wanted =
            layouts_.destination(id_, {format.order, problem.is_quantised() ? node().type : format.type});
        // A result that is only wanted in f32, as a network's output may be, is not rounded on its way there.
        if (wanted.type == DataType::f32 && element_bytes(format.type) == 2 && readers_[id_].size() == 1) {
            fusion.output_type = DataType::f32;
        }
        fusion.output_within = within(wanted, problem.result_type());
        // Where the width is not known, a tile that may cross rows divides to find each of its positions.
        if (problem.is_dynamic()) {
            call.merge_pointwise_axes(unknowns_);
        }
        return finish(call, fusion.output_within > 0
                                ? wanted
                                : dense_destination({format.order, problem.result_type()}));
    }

    // Adds the operands, which a convolution needs dense, to the call's tensors.
    Chain fused_chain(const Steps &steps, const Sizes &shape, const Format &format, Call &call) {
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
            call.tensors.push_back(address_of(view, unknowns_));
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

    // For an op whose results are dense. The second is row-major.
    View finish(Call call, const View &result) {
        call.tensors.push_back(address_of(result, unknowns_));
        if (const std::vector<TensorType> results = call.results(); results.size() > 1) {
            const Format plain = {natural_order(std::ssize(results[1].shape)), results[1].type};
            call.tensors.push_back(
                address_of(second_destination(results[1].shape, plain, lies_as(plain)), unknowns_));
        }
        add(call);
        fill_if_skipped(call, result);
        return result;
    }

    void fill_if_skipped(const Call &skipped, const View &result) {
        const Emptiness empty = skipped.emptiness(unknowns_);
        if (const std::optional<float> value = skipped.problem->result_of_nothing();
            value && !empty.of_any.is_same_as(empty.of_result)) {
            copy(stored({{}, std::array{*value}}).broadcast(result.shape), result);
            program_.calls.back().is_needed = program_.calls.back().is_needed * empty.of_any;
        }
    }

    View chain(Call call, const View &start) {
        call.problem.get<Elementwise>().chain = chain_of(graph_, node().steps, node().shape);
        std::vector<View> operands;
        for (const Id id : operands_of(node().steps)) {
            operands.push_back(views_[id].broadcast(node().shape));
        }
        const View result = layouts_.destination(id_, format_like(start));
        add(placed(std::move(call), start, operands, result, unknowns_));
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
            return copies.emplace_back(stored(*array, format));
        }
        return copies.emplace_back(copy(views_[id], layouts_.allocate(graph_[id].shape, format)));
    }

    View copy(const View &from, const View &to) { return copy_view(from, to, name_, unknowns_, program_); }

    View stored(const Array &array) {
        return stored(array, {natural_order(std::ssize(array.shape())), array.type()});
    }

    View stored(const Array &array, const Format &format) {
        const auto [entry, is_new] = draft_.constants.try_emplace(
            {array.bytes().data(), array.shape(), array.type(), format.type, format.order});
        if (is_new) {
            const Array &own =
                program_.constants.emplace_back(array.converted(format.type).transposed(format.order));
            entry->second = given(Buffer::constant, program_.constants.size() - 1, sizes_of(own.shape()),
                                  own.type(), program_)
                                .transposed(inverse_order(format.order));
        }
        return entry->second;
    }

    void add(Call call) { add_call(std::move(call), name_, unknowns_, program_); }

    const Graph &graph_;
    const Unknowns &unknowns_;
    std::vector<std::set<Id>> readers_;
    const std::vector<View> &inputs_;
    const std::vector<Destination> &outputs_;
    Draft &draft_;
    Program &program_;
    Layouts layouts_;
    std::deque<View> views_;
    std::map<Id, std::vector<View>> copies_;
    std::map<Id, View> second_results_;  // By their kernels.
    Id id_ = 0;
    std::string name_;
};

}  // namespace

Draft::Draft(const Graph &graph) {
    const auto add_arguments = [&](Buffer::Kind kind, const std::vector<Port> &ports,
                                   std::vector<View> &views, std::vector<Argument> &arguments) {
        for (const auto &[name, id] : ports) {
            Sizes shape = graph[id].shape;
            views.push_back(given(kind, views.size(), shape, graph[id].type, program));
            std::ranges::transform(shape, shape.begin(), [&](Size extent) {
                return most_found(extent, max_axis_extent, graph.unknowns);
            });
            arguments.push_back({name, shape, graph[id].type});
        }
    };
    add_arguments(Buffer::output, graph.outputs, outputs, program.outputs);
    add_arguments(Buffer::input, graph.inputs, inputs, program.inputs);
    bound_buffers(program.buffers, graph.unknowns);
    std::ranges::transform(outputs, std::back_inserter(program.found_shapes), &View::shape);
    program.unknowns = graph.unknowns;
    program.rule_origins = graph.rule_origins;
    program.metadata = graph.metadata;
    program.notes = graph.notes;
}

std::vector<View> lower_part(const Graph &graph, const std::vector<View> &inputs,
                             const std::vector<Destination> &outputs, Draft &draft) {
    return Lowering(graph, inputs, outputs, draft).run();
}

View copy_view(const View &from, const View &to, const std::string &name, const Unknowns &unknowns,
               Program &program) {
    if (!from.is_same_as(to)) {
        add_call(placed(elementwise_call(from.rank()), from, {}, to, unknowns), name, unknowns, program);
    }
    return to;
}

}  // namespace tilewright::network
