// Each run of whole nodes, and each stage, becomes a small graph of its own, which is lowered as any other
// is.
#include "network/router.h"

#include "network/nodes.h"
#include "network/streaming_calls.h"
#include "problem/narrow_float.h"
#include "problem/validate.h"

namespace tilewright::network {
namespace {

static_assert(int{TW_HALF_PIXEL_PRODUCT} == RoundedCoordinate::half_pixel_product &&
              int{TW_PREFER_CEIL} == RoundedCoordinate::round_prefer_ceil);

// Some of a graph's nodes, with an input for each tensor that they read from elsewhere.
struct Part {
    Part(const Graph &whole, Unknowns unknowns) {
        graph.unknowns = std::move(unknowns);
        graph.precision = whole.precision;
    }

    Id add_input(const Node &like, const View &view) {
        inputs.push_back(view);
        graph.inputs.push_back({like.name, graph.add({like.name, op::Input{}, {}, view.shape, like.type})});
        return graph.inputs.back().id;
    }

    void add_output(Id id, const Destination &destination) {
        graph.outputs.push_back({graph[id].name, id});
        outputs.push_back(destination);
    }

    Graph graph;
    std::vector<View> inputs;
    std::vector<Destination> outputs;
    std::map<Id, Id> ids;  // By those of the whole graph.
};

// A line, as kernels see it.
struct Line {
    int index = 0;
    Sizes shape;
    int64_t axis = 0;
    Format format;
};

// A stage that is being built.
struct StageDraft {
    Part part;
    std::vector<tw_port> ports = {};
    Size rows = 0;  // Of a band's results.
};

uint64_t fill_of(float value, DataType type) {
    const uint64_t bits = value == 0 && !is_floating(type) ? 0 : to_bits(value, type);
    return bits * (element_bytes(type) == 2 ? 0x0001000100010001U : 0x0000000100000001U);
}

// The outputs of a Winograd tile lie a dilation apart, so most of a widely dilated tile would fall beyond the
// end of a stream's piece. Such a layer gets direct sums, although it then cannot share the whole network's
// kernel.
void suit_short_pieces(Convolution &convolution, const Cut &cut) {
    constexpr int64_t wide_dilation = 16;
    if (cut.axis >= 2 && convolution.dilation[cut.axis - 2] >= wide_dilation &&
        convolution.math == Math::fast) {
        convolution.math = Math::strict;
    }
}

class Router {
public:
    Router(const Graph &graph, const Division &division, const PlannedRows &planned, Draft &draft)
        : graph_(graph),
          unknowns_(graph.unknowns),
          division_(division),
          planned_(planned),
          draft_(draft),
          program_(draft.program),
          readers_(graph.readers()),
          wishes_(Layouts(graph, program_, std::vector<Destination>(graph.outputs.size())).wishes()) {}

    Route run() {
        std::vector<Call> whole_calls = std::exchange(program_.calls, std::move(program_.band_calls));
        route_.first_call = program_.calls.size();
        const size_t first_buffer = program_.buffers.size();
        take_inputs();
        std::map<int, std::vector<Id>> phases;
        if (division_.is_stream()) {
            phases[1];
        }
        for (Id id = 0; id < graph_.size(); ++id) {
            if (!graph_[id].is<op::Input, op::Constant>()) {
                phases[division_.phases[id]].push_back(id);
            }
        }
        for (const auto &[phase, nodes] : phases) {
            phase % 2 == 0 ? add_whole(nodes) : add_span(nodes);
        }
        for (size_t i = 0; i < graph_.outputs.size() && !division_.is_stream(); ++i) {
            const auto &[name, id] = graph_.outputs[i];
            refusing_at(name,
                        [&] { copy_view(whole_view(id), draft_.outputs[i], name, unknowns_, program_); });
        }
        route_.end_call = program_.calls.size();
        place_held(first_buffer);
        program_.band_calls = std::exchange(program_.calls, std::move(whole_calls));
        return std::move(route_);
    }

private:
    const Cut &cut(Id id) const {
        const std::optional<Cut> &own = division_.cuts[id];
        return own ? *own : throw std::logic_error("a node of a span is not cut");
    }
    Format plain_format(Id id) const { return {natural_order(graph_[id].rank()), graph_[id].type}; }

    std::optional<Format> wish_for(Id id) const {
        const auto found = wishes_.find(id);
        return found != wishes_.end() ? std::optional(found->second) : std::nullopt;
    }

    std::optional<View> output_view(Id id) const {
        const auto found = std::ranges::find(graph_.outputs, id, &Port::id);
        return found != graph_.outputs.end() ? std::optional(draft_.outputs[found - graph_.outputs.begin()])
                                             : std::nullopt;
    }

    bool is_read_after_phase(Id id) const {
        return std::ranges::any_of(readers_[id], [&](Id reader) {
            return reader == Graph::caller || division_.phases[reader] != division_.phases[id];
        });
    }

    tw_number number(Size size) {
        Sizes &numbers = route_.tables.numbers;
        const auto [entry, is_new] = numbers_.try_emplace({size.formula(), size.least()}, numbers.size());
        numbers.insert(numbers.end(), is_new ? 1 : 0, size);
        return static_cast<tw_number>(entry->second);
    }

    // A stream's caller gives its fixed inputs only at the start, so they are copied.
    void take_inputs() {
        for (size_t i = 0; i < graph_.inputs.size(); ++i) {
            const auto &[name, id] = graph_.inputs[i];
            if (!division_.is_stream()) {
                views_[id] = draft_.inputs[i];
            } else if (!division_.input_axes[i]) {
                views_[id] =
                    copy_view(draft_.inputs[i], allocate(graph_[id].shape, plain_format(id), program_), name,
                              unknowns_, program_);
            }
        }
    }

    // A constant stays one, so that it can be converted and packed ahead.
    Id read_whole(Part &part, Id id) {
        if (!part.ids.contains(id)) {
            part.ids[id] = graph_[id].is<op::Constant>() ? part.graph.add(graph_[id])
                                                         : part.add_input(graph_[id], views_.at(id));
        }
        return part.ids[id];
    }

    std::vector<View> lower(const Part &part) {
        return lower_part(part.graph, part.inputs, part.outputs, draft_);
    }

    const View &whole_view(Id id) {
        if (!views_.contains(id)) {
            Part part(graph_, unknowns_.for_band(1, {}));
            part.add_output(read_whole(part, id), {});
            views_[id] = lower(part).front();
        }
        return views_[id];
    }

    void add_whole(const std::vector<Id> &nodes) {
        Part part(graph_, unknowns_);
        std::vector<Id> results;
        for (const Id id : nodes) {
            Node node = graph_[id];
            node.change_reads([&](Id read) { return read_whole(part, read); });
            part.ids[id] = part.graph.add(std::move(node));
            if (is_read_after_phase(id)) {
                part.add_output(part.ids[id], {output_view(id), wish_for(id)});
                results.push_back(id);
            }
        }
        const std::vector<View> views = lower(part);
        for (size_t i = 0; i < results.size(); ++i) {
            views_[results[i]] = views[i];
        }
    }

    // The runtime copies bytes, and blends only f32, so some nodes need their rows in a certain format.
    std::optional<Format> format_needed(Id id, const Cut::Read &read, const Format &found) const {
        const Cut::Move &move = cut(id).move;
        if (read.role == TW_STATE) {
            return Format{natural_order(2), DataType::f32};
        }
        if (read.role != TW_SOURCE) {
            return std::nullopt;
        }
        return move.kind == TW_JOINED   ? std::optional(wish_for(id).value_or(plain_format(id)))
               : move.kind == TW_LINEAR ? std::optional(Format{found.order, DataType::f32})
               : move.fill != 0         ? std::optional(Format{found.order, graph_[id].type})
                                        : std::nullopt;
    }

    Line add_line(const Sizes &shape, int64_t axis, const Format &format, const std::optional<View> &held) {
        Size planes = 1;
        Size row_bytes = element_bytes(format.type);
        Size *side = &planes;
        for (const int64_t other : format.order) {
            side = other == axis ? &row_bytes : side;
            *side = other == axis ? *side : canonical(*side * shape[other]);
        }
        std::vector<Address> &addresses = route_.spans.back().held;
        route_.tables.lines.push_back({number(shape[axis]), number(planes), number(row_bytes), TW_NONE,
                                       held ? static_cast<int>(addresses.size()) : TW_NONE, TW_NONE});
        if (held) {
            addresses.push_back(address_of(*held, unknowns_));
        }
        return {static_cast<int>(route_.tables.lines.size() - 1), shape, axis, format};
    }

    // A whole tensor that a node reads by rows. It must be dense. In a stream no stage could convert it,
    // since every stage's rows grow with time.
    Line held_line(Id reader, const Cut::Read &read, Id id) {
        View view = whole_view(id);
        Format format = {view.order(unknowns_), view.type};
        if (read.role == TW_STATE || division_.is_stream()) {
            format = format_needed(reader, read, format).value_or(format);
        }
        if (view.type != format.type || !view.is_dense(format.order)) {
            view = refusing_at(graph_[id].name, [&] {
                return copy_view(view, allocate(view.shape, format, program_), graph_[id].name, unknowns_,
                                 program_);
            });
        }
        return add_line(view.shape, read.axis, format, view);
    }

    // Calls `visit(index, read, tensor)` for each tensor that a node reads by rows.
    template <typename Visit>
    void for_each_cut_read(Id id, const Visit &visit) const {
        const std::vector<Id> reads = graph_[id].reads();
        for (size_t i = 0; i < reads.size(); ++i) {
            if (const std::optional<Cut::Read> &read = cut(id).reads[i]) {
                visit(i, *read, reads[i]);
            }
        }
    }

    // A node joins the stage that makes the latest of its reads, unless it would keep that stage's other
    // readers waiting for a further tensor.
    std::vector<std::vector<Id>> stages_of(const std::vector<Id> &nodes) const {
        struct Group {
            std::vector<Id> nodes;
            std::set<Id> in_step, readers;
            size_t ports = 0;
        };
        std::vector<Group> groups;
        std::map<Id, size_t> group_of;
        for (const Id id : nodes) {
            std::optional<size_t> latest;
            std::set<Id> in_step = {id};
            for_each_cut_read(id, [&](size_t /*index*/, const Cut::Read &read, Id tensor) {
                if (group_of.contains(tensor)) {
                    latest = std::max(latest.value_or(0), group_of[tensor]);
                }
                in_step.insert(read.role == TW_IN_STEP ? tensor : id);
            });
            const size_t ports = cut(id).reads.size() + 1;
            const auto can_join = [&](const Group &group) {
                const bool reads_more = std::ranges::any_of(
                    in_step, [&](Id tensor) { return tensor != id && !group.in_step.contains(tensor); });
                return graph_[id].is<op::SecondResult>() ||
                       (!cut(id).starts_stage() && group.ports + ports <= TW_MOST_PORTS / 2 &&
                        (!reads_more || group.readers == std::set{id}));
            };
            if (!latest || !can_join(groups[*latest])) {
                latest = groups.size();
                groups.emplace_back();
            }
            Group &group = groups[group_of[id] = *latest];
            group.nodes.push_back(id);
            group.in_step.merge(in_step);
            group.readers.erase(id);
            group.readers.insert(readers_[id].begin(), readers_[id].end());
            group.ports += ports;
        }
        std::vector<std::vector<Id>> stages;
        std::ranges::transform(groups, std::back_inserter(stages), &Group::nodes);
        return stages;
    }

    void add_span(const std::vector<Id> &nodes) {
        Route::Tables &tables = route_.tables;
        tw_span span = {static_cast<int>(tables.stages.size()), 0, static_cast<int>(tables.lines.size()), 0,
                        0};
        route_.spans.emplace_back();
        lines_.clear();
        if (division_.is_stream()) {
            add_stream_inputs();
        }
        for (const Id id : nodes) {
            for_each_cut_read(id, [&](size_t index, const Cut::Read &read, Id tensor) {
                if (!lines_.contains(tensor) &&
                    (!division_.cuts[tensor] || division_.phases[tensor] != division_.phases[id])) {
                    held_lines_[{id, index}] = held_line(id, read, tensor);
                }
            });
        }
        route_.spans.back().first_call = program_.calls.size();
        for (const std::vector<Id> &stage : stages_of(nodes)) {
            add_stage(stage);
        }
        if (division_.is_stream()) {
            add_stream_outputs();
        }
        route_.spans.back().end_call = program_.calls.size();
        span.end_stage = static_cast<int>(tables.stages.size());
        span.end_line = static_cast<int>(tables.lines.size());
        tables.spans.push_back(span);
    }

    void add_stream_inputs() {
        Stream &stream = route_.stream;
        stream.time_fields = division_.time_fields;
        stream.input_axes = division_.input_axes;
        for (size_t i = 0; i < graph_.inputs.size(); ++i) {
            if (const Id id = graph_.inputs[i].id; const std::optional<int64_t> axis = stream.input_axes[i]) {
                lines_[id] = add_line(graph_[id].shape, *axis, plain_format(id), std::nullopt);
                stream.input_lines.push_back(lines_[id].index);
            }
        }
    }

    void add_stream_outputs() {
        for (const Port &output : graph_.outputs) {
            const Line line = line_in(output.id, lines_.at(output.id), plain_format(output.id));
            route_.stream.output_lines.push_back(line.index);
            route_.stream.outputs.push_back({line.axis});
        }
    }

    StageDraft start_stage(const Cut &cut) const {
        const size_t stage = route_.stages.size();
        const Size whole = cut.whole_source_rows();
        const int64_t band =
            stage < planned_.of_stages.size() ? planned_.of_stages[stage] : planned_.otherwise;
        const int64_t rows = planned_.are_as_whole && !whole.is_known()
                                 ? unknowns_.typical(whole)
                                 : cut.source_rows_for(band, unknowns_);
        const Padding padding = {unknowns_.typical(cut.kernel_padding.begin),
                                 unknowns_.typical(cut.kernel_padding.end)};
        StageDraft draft = {{graph_, unknowns_.for_band(rows, padding)}};
        draft.rows = draft.part.graph.unknowns.band_rows();
        return draft;
    }

    // A view of the next port's tensor.
    View port_view(StageDraft &stage, Sizes shape, int64_t axis, Size rows, const Format &format) {
        shape[axis] = rows;
        program_.buffers.push_back({Buffer::port, static_cast<int>(stage.ports.size())});
        return View::dense(static_cast<int>(program_.buffers.size() - 1), format.type, shape, format.order);
    }

    Id read_rows(StageDraft &stage, Id id, const Line &line, tw_role role, Size rows) {
        const Id input =
            stage.part.add_input(graph_[id], port_view(stage, line.shape, line.axis, rows, line.format));
        stage.ports.push_back({role, line.index, 0, 0});
        return input;
    }

    // The tensor's own line, if it has this format, and otherwise that of a stage that converts it.
    Line line_in(Id id, const Line &from, const Format &format) {
        if (from.format == format) {
            return from;
        }
        const Cut copying = {.move = {.rows = from.shape[from.axis]}};
        StageDraft stage = start_stage(copying);
        const Id input = read_rows(stage, id, from, TW_IN_STEP, stage.rows);
        stage.part.add_output(input, {port_view(stage, from.shape, from.axis, stage.rows, format)});
        Line to = add_line(from.shape, from.axis, format, std::nullopt);
        stage.ports.push_back({TW_RESULT, to.index, 0, 0});
        const size_t first_call = program_.calls.size();
        lower(stage.part);
        finish_stage(stage, copying, {graph_[id].name, first_call}, from.shape[from.axis]);
        return to;
    }

    Line line_read(Id id, size_t index, const Cut::Read &read, Id tensor) {
        const auto held = held_lines_.find({id, index});
        const Line &line = held != held_lines_.end() ? held->second : lines_.at(tensor);
        return line_in(tensor, line, format_needed(id, read, line.format).value_or(line.format));
    }

    // Copies a node into the stage, with a port for each line that it reads. A state's line is not known yet.
    void add_to_stage(StageDraft &stage, Id id, const std::vector<Line> &sources, std::map<Id, Id> &in_step) {
        Part &part = stage.part;
        const Cut &own = cut(id);
        const Size rows =
            own.has(TW_SOURCE) ? source_extent(graph_[id], own, part.graph.unknowns) : stage.rows;
        Node node = in_band(graph_[id], own, rows, part.graph.unknowns);
        if (auto *convolution = node.problem<Convolution>();
            convolution != nullptr && division_.is_stream()) {
            suit_short_pieces(*convolution, own);
        }
        stage.rows = node.shape[own.axis];
        std::vector<Id> reads = graph_[id].reads();
        for (size_t i = 0; i < reads.size(); ++i) {
            const std::optional<Cut::Read> &read = own.reads[i];
            const Id tensor = reads[i];
            if (!read) {
                reads[i] = read_whole(part, tensor);
            } else if (read->role == TW_SOURCE) {
                reads[i] = read_rows(stage, tensor, sources[i], TW_SOURCE, rows);
            } else if (read->role == TW_STATE) {
                const Line &initial = held_lines_.at({id, i});
                reads[i] = read_rows(stage, tensor, initial, TW_STATE, initial.shape[initial.axis]);
            } else if (held_lines_.contains({id, i})) {
                reads[i] = read_rows(stage, tensor, held_lines_.at({id, i}), TW_IN_STEP, stage.rows);
            } else {
                if (!in_step.contains(tensor)) {
                    in_step[tensor] = read_rows(stage, tensor, lines_.at(tensor), TW_IN_STEP, stage.rows);
                }
                reads[i] = in_step[tensor];
            }
        }
        size_t next = 0;
        node.change_reads([&](Id /*read*/) { return reads[next++]; });
        in_step[id] = part.graph.add(std::move(node));
    }

    // Makes the buffer of a result the next port's, if it holds just that, and otherwise copies the result.
    Format adopt(StageDraft &stage, Id id, const View &view, size_t first_buffer) {
        const Unknowns &band = stage.part.graph.unknowns;
        Format format = {view.order(band), view.type};
        Buffer &buffer = program_.buffers[view.buffer];
        if (std::cmp_greater_equal(view.buffer, first_buffer) && buffer.kind == Buffer::workspace &&
            view.offset.is(0) && view.is_dense(format.order) &&
            same(buffer.bytes, bytes_for(view.shape, view.type))) {
            buffer = {Buffer::port, static_cast<int>(stage.ports.size())};
            return format;
        }
        format = wish_for(id).value_or(format);
        copy_view(view, port_view(stage, view.shape, cut(id).axis, stage.rows, format), graph_[id].name, band,
                  program_);
        return format;
    }

    void add_result(StageDraft &stage, Id id, const Format &format) {
        std::optional<View> held;
        if (is_read_after_phase(id) && !division_.is_stream()) {
            held = output_view(id);
            views_[id] = *(held = held ? held : allocate(graph_[id].shape, format, program_));
        }
        lines_[id] = add_line(graph_[id].shape, cut(id).axis, format, held);
        stage.ports.push_back({TW_RESULT, lines_[id].index, 0, 0});
    }

    void add_stage(const std::vector<Id> &nodes) {
        const Id head = nodes.front();
        std::vector<Line> sources;
        for_each_cut_read(head, [&](size_t index, const Cut::Read &read, Id tensor) {
            if (read.role == TW_SOURCE) {
                sources.push_back(line_read(head, index, read, tensor));
            }
        });
        StageDraft stage = start_stage(cut(head));
        std::map<Id, Id> in_step;
        for (const Id id : nodes) {
            add_to_stage(stage, id, sources, in_step);
        }

        // The caller's outputs and a recurrent op's states are row-major. The rest lie as lowering likes.
        std::vector<Id> free_results;
        for (const Id id : nodes) {
            const auto is_elsewhere = [&](Id reader) { return std::ranges::count(nodes, reader) == 0; };
            if (readers_[id].contains(Graph::caller) || cut(id).has(TW_STATE)) {
                const Format format = plain_format(id);
                stage.part.add_output(in_step[id],
                                      {port_view(stage, graph_[id].shape, cut(id).axis, stage.rows, format)});
                add_result(stage, id, format);
            } else if (std::ranges::any_of(readers_[id], is_elsewhere)) {
                free_results.push_back(id);
            }
        }
        for (const Id id : free_results) {
            stage.part.add_output(in_step[id], {std::nullopt, wish_for(id)});
        }
        const size_t first_call = program_.calls.size();
        const size_t first_buffer = program_.buffers.size();
        const std::vector<View> views = lower(stage.part);
        const size_t end_buffer = program_.buffers.size();
        for (size_t i = 0; i < free_results.size(); ++i) {
            const View &view = views[views.size() - free_results.size() + i];
            add_result(stage, free_results[i], adopt(stage, free_results[i], view, first_buffer));
        }
        const Size own_bytes = place_own(first_call, first_buffer, end_buffer, stage.part.graph.unknowns);
        finish_stage(stage, cut(head), {graph_[head].name, first_call, 0, own_bytes},
                     graph_[head].shape[cut(head).axis]);
        finish_head(head, sources);
    }

    Size place_own(size_t first_call, size_t first_buffer, size_t end_buffer, const Unknowns &band) {
        const std::span<Buffer> buffers = std::span(program_.buffers).first(end_buffer).subspan(first_buffer);
        Lifetimes lifetimes(buffers, first_buffer, band);
        for (size_t call = first_call; call < program_.calls.size(); ++call) {
            lifetimes.note(program_.calls[call], call, call);
        }
        const Size bytes =
            place_buffers(buffers, lifetimes.all, {{first_call, program_.calls.size()}}).front();
        for (Buffer &buffer : buffers) {
            buffer.kind = buffer.kind == Buffer::workspace ? Buffer::band : buffer.kind;
        }
        return bytes;
    }

    void finish_stage(const StageDraft &draft, const Cut &cut, Stage stage, Size rows) {
        Route::Tables &tables = route_.tables;
        const int index = static_cast<int>(tables.stages.size());
        const int first_port = static_cast<int>(tables.ports.size());
        tables.ports.insert(tables.ports.end(), draft.ports.begin(), draft.ports.end());
        const Cut::Move &move = cut.move;
        const RoundedCoordinate rounded = move.rounded.value_or(RoundedCoordinate{});
        tables.stages.push_back(
            {first_port,
             static_cast<int>(tables.ports.size()),
             number(rows),
             cut.tile_rows,
             TW_NONE,
             {cut.window.kind, cut.window.span, cut.window.stride, number(cut.window.begin),
              number(cut.window.end)},
             {move.kind, number(move.rows), number(move.start), number(move.scale), number(move.divisor),
              move.step, move.repeats, 0, move.rounded ? static_cast<tw_rule>(rounded.rule) : TW_EXACT,
              static_cast<tw_rounding>(rounded.rounding), division_.is_stream(), 0}});
        for (int number = first_port; number < std::ssize(tables.ports); ++number) {
            tw_port &port = tables.ports[number];
            port.stage = index;
            port.next_reader = TW_NONE;
            if (port.role == TW_RESULT) {
                tables.lines[port.line].writer = index;
            } else if (port.role != TW_STATE) {
                port.next_reader = std::exchange(tables.lines[port.line].first_reader, number);
            }
        }
        stage.end_call = program_.calls.size();
        stage.axis = cut.axis;
        stage.planned_rows = draft.part.graph.unknowns.typical(draft.rows);
        route_.stages.push_back(std::move(stage));
    }

    // A state is read from the head's own result, once that has a row.
    void finish_head(Id head, const std::vector<Line> &sources) {
        Route::Tables &tables = route_.tables;
        tw_stage &stage = tables.stages.back();
        if (graph_[head].problem<Pad>() != nullptr && !sources.empty()) {
            stage.move.fill = fill_of(cut(head).move.fill, sources.front().format.type);
        }
        for (int number = stage.first_port; number < stage.end_port; ++number) {
            if (tw_port &port = tables.ports[number]; port.role == TW_STATE) {
                stage.initial = std::exchange(port.line, lines_.at(head).index);
                port.next_reader = std::exchange(tables.lines[port.line].first_reader, number);
            }
        }
    }

    // Whatever a span uses is in use throughout it, and its lines lie above all that.
    void place_held(size_t first_buffer) {
        const std::span<Buffer> buffers = std::span(program_.buffers).subspan(first_buffer);
        Lifetimes lifetimes(buffers, first_buffer, unknowns_);
        for (size_t call = route_.first_call; call < route_.end_call; ++call) {
            lifetimes.note(program_.calls[call], call, call);
        }
        std::vector<std::pair<size_t, size_t>> ranges;
        for (const Span &span : route_.spans) {
            const size_t last = std::max(span.end_call, span.first_call + 1) - 1;
            for (size_t call = span.first_call; call < span.end_call; ++call) {
                lifetimes.note(program_.calls[call], span.first_call, last);
            }
            for (const Address &address : span.held) {
                lifetimes.note(address, span.first_call, last);
            }
            ranges.emplace_back(span.first_call, last + 1);
        }
        ranges.emplace_back(route_.first_call, route_.end_call + 1);
        const Sizes heights = place_buffers(buffers, lifetimes.all, ranges);
        for (size_t span = 0; span < route_.spans.size(); ++span) {
            route_.tables.spans[span].start = number(heights[span]);
        }
        route_.held_bytes = heights.back();
    }

    const Graph &graph_;
    const Unknowns &unknowns_;
    const Division &division_;
    const PlannedRows &planned_;
    Draft &draft_;
    Program &program_;
    std::vector<std::set<Id>> readers_;
    std::map<Id, Format> wishes_;
    Route route_;
    std::map<std::pair<const Formula *, int64_t>, size_t> numbers_;
    std::map<Id, View> views_;                          // Of the tensors that are whole.
    std::map<Id, Line> lines_;                          // Of those that the present span makes or is fed.
    std::map<std::pair<Id, size_t>, Line> held_lines_;  // By a node, and a place among its reads.
};

}  // namespace

Route lower_route(const Graph &graph, const Division &division, const PlannedRows &rows, Draft &draft) {
    return Router(graph, division, rows, draft).run();
}

}  // namespace tilewright::network
