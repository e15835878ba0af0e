// Decides in which ways a network is lowered: whole, in bands, and as a stream.
#include "network/nodes.h"
#include "network/router.h"
#include "problem/dynamic.h"
#include "problem/text.h"
#include "problem/validate.h"

namespace tilewright::network {
namespace {

bool is_too_large(const Graph &graph, Id id) {
    return graph.unknowns.typical(product_of(graph[id].shape)) > max_flat_elements;
}

// A view or an input needs no kernel, and so may have any size.
void refuse_large_whole_tensors(const Graph &graph, const Division &division) {
    for (Id id = 0; id < graph.size(); ++id) {
        const Node &node = graph[id];
        const std::vector<Id> reads = node.reads();
        const bool is_view = node.is<op::Input, op::Reshape, op::Expand, op::Transpose, op::Slice>();
        if (!division.cuts[id] && !is_view &&
            (is_too_large(graph, id) ||
             std::ranges::any_of(reads, [&](Id read) { return is_too_large(graph, read); }))) {
            refuse("{}: it cannot run in bands, and a whole tensor has fewer than 2^31 elements", node.name);
        }
    }
}

void lower_whole(const Graph &graph, Draft &draft) {
    std::vector<Destination> outputs;
    outputs.reserve(draft.outputs.size());
    for (const View &view : draft.outputs) {
        outputs.push_back({view});
    }
    lower_part(graph, draft.inputs, outputs, draft);
    Program &program = draft.program;
    program.workspace_bytes =
        place_buffers(program.buffers, program.lifetimes(), {{0, program.calls.size() + 1}}).front();
    program.runs_whole = true;
}

// A kernel whose padding is left to run time serves the whole tensor too, so one is generated and packed.
void share_band_kernels(Program &program) {
    std::multimap<std::string, const Call *> by_typical_text;
    for (const Call &call : program.band_calls) {
        by_typical_text.emplace(to_text(typical(call.problem)), &call);
    }
    for (Call &call : program.calls) {
        auto [next, end] = by_typical_text.equal_range(to_text(typical(call.problem)));
        const auto found = std::find_if(next, end, [&](const auto &entry) {
            const auto is_open = [&](const auto &size) { return entry.second->sizes.contains(size.first); };
            return call.problem->is_dynamic() && std::ranges::all_of(call.sizes, is_open);
        });
        if (found != end) {
            call.problem = found->second->problem;
            for (const Number &number : dynamic_numbers(call.problem)) {
                call.sizes.try_emplace(number.slot, *number.value);
            }
        }
    }
}

bool adds_kernels(Program program) {
    share_band_kernels(program);
    std::set<std::string> texts;
    for (const Call &call : program.calls) {
        texts.insert(to_text(call.problem));
    }
    return !std::ranges::all_of(program.band_calls,
                                [&](const Call &call) { return texts.contains(to_text(call.problem)); });
}

// A network that may be given any size gets bands unasked only where they would save much.
bool is_worth_bands(const Program &program) {
    const int64_t whole = program.unknowns.typical(program.workspace_bytes);
    const int64_t held = program.unknowns.typical(program.banded->held_bytes);
    return held <= whole - whole / 3 && (whole > 0 || !adds_kernels(program));
}

// The kernels are planned for the bands that the typical sizes get, which only a first lowering can tell.
Draft with_bands(const Graph &graph, const Division &division, const Draft &before) {
    const bool shares_kernels = before.program.runs_whole;
    PlannedRows rows = {shares_kernels};
    Draft draft = before;
    Route route = lower_route(graph, division, rows, draft);
    Rehearsal rehearsal(route, graph.unknowns);
    rehearsal.choose_bands(before.program.cutting);
    const auto is_fixed = [&](const tw_stage &stage) { return route.tables.numbers[stage.rows].is_known(); };
    if (!shares_kernels || std::ranges::any_of(route.tables.stages, is_fixed)) {
        std::ranges::transform(rehearsal.stage_states, std::back_inserter(rows.of_stages),
                               &tw_stage_state::band_rows);
        draft = before;
        route = lower_route(graph, division, rows, draft);
    }
    draft.program.banded = std::make_shared<const Route>(std::move(route));
    return draft;
}

// Empty if no layer can be cut.
std::optional<Draft> cut_along(const Graph &graph, CutAxis choice, const Draft &before) {
    const Division division = divide_into_spans(graph, choice);
    refuse_large_whole_tensors(graph, division);
    if (std::ranges::none_of(division.cuts, &std::optional<Cut>::has_value)) {
        return std::nullopt;
    }
    return with_bands(graph, division, before);
}

// The rows of several images do not lie together, and would be copied for each layer. So a batch is cut
// first, if a few of its images fit.
std::optional<Draft> cut_to_fit(const Graph &graph, const Draft &before) {
    const Cutting &cutting = before.program.cutting;
    const auto has_batch = [&](const Port &input) {
        return graph[input.id].rank() > 2 && graph.unknowns.typical(graph[input.id].shape[0]) > 1;
    };
    std::optional<Draft> by_images;
    if (graph.unknowns.count() == 0 && std::ranges::any_of(graph.inputs, has_batch) &&
        is_accepted([&] { by_images = cut_along(graph, CutAxis::batch, before); }) && by_images &&
        tensor_bytes_of(by_images->program) <= cutting.limit()) {
        return by_images;
    }
    return cut_along(graph, CutAxis::outermost_spatial, before);
}

Draft whole_or_banded(const Graph &graph, const Cutting &cutting) {
    Draft blank(graph);
    blank.program.cutting = cutting;
    Draft whole = blank;
    const bool fits = std::ranges::none_of(
        natural_order(graph.size()), [&](int64_t id) { return is_too_large(graph, static_cast<Id>(id)); });
    if (fits) {
        lower_whole(graph, whole);
    }
    const int64_t whole_bytes = graph.unknowns.typical(whole.program.workspace_bytes);
    const bool may_cut = cutting.limit() != Cutting::no_limit && graph.unknowns.has_room_for_band();
    const bool is_dynamic = graph.unknowns.count() > 0;
    if (may_cut && (!fits || whole_bytes > cutting.limit())) {
        const std::optional<Draft> banded = cut_to_fit(graph, is_dynamic ? whole : blank);
        if (banded && (is_dynamic || !fits || cutting.is_advice ||
                       tw_prefers_bands(tensor_bytes_of(banded->program), whole_bytes,
                                        {cutting.limit(), cutting.memory.has_value()}))) {
            return *banded;
        }
    } else if (std::optional<Draft> both; may_cut && is_dynamic) {
        // Nobody has asked for these bands, so whatever is wrong with them must not stop the network.
        if (is_accepted([&] { both = cut_along(graph, CutAxis::outermost_run_time, whole); }) && both &&
            (cutting.memory || is_worth_bands(both->program))) {
            return *both;
        }
    }
    if (!fits) {
        refuse_large_whole_tensors(graph, {std::vector<std::optional<Cut>>(graph.size()), {}});
        lower_whole(graph, whole);
    }
    return whole;
}

void add_stream(const Graph &graph, Draft &draft) {
    constexpr int64_t usual_rows = 64;
    if (!graph.unknowns.has_room_for_band()) {
        refuse("it cannot stream: it has too many run-time sizes");
    }
    const Division division = divide_along_time(graph);
    Route route = lower_route(graph, division, {draft.program.runs_whole, {}, usual_rows}, draft);
    bound_stream(route, division, graph.unknowns);
    draft.program.streamed = std::make_shared<const Route>(std::move(route));
}

// A constant that was only ever read in another type or order is left out of the weights file.
void drop_unused_constants(Program &program) {
    std::set<int> used;
    const auto note = [&](const std::vector<Address> &addresses) {
        std::ranges::transform(addresses, std::inserter(used, used.end()), &Address::buffer);
    };
    for (size_t i = 0; i < program.call_count(); ++i) {
        note(program.call(i).weights);
        note(program.call(i).tensors);
    }
    for (const Route *route : program.routes()) {
        std::ranges::for_each(route->spans, note, &Span::held);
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

Program lower(const Graph &graph, const Cutting &cutting) {
    Draft draft = whole_or_banded(graph, cutting);
    if (cutting.streams) {
        add_stream(graph, draft);
    }
    Program &program = draft.program;
    if (cutting.must_be_met() && graph.unknowns.count() == 0) {
        if (const int64_t least = tensor_bytes_of(program); least > cutting.limit()) {
            refuse("a memory limit of {} bytes cannot be met; the least is {}, and the layer '{}' sets it",
                   cutting.limit(), least, hungriest_layer(program));
        }
    }
    share_band_kernels(program);
    drop_unused_constants(program);
    share_packings(program);
    return std::move(program);
}

}  // namespace tilewright::network
