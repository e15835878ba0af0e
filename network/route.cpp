#include "network/route.h"

#include "problem/dynamic.h"

namespace tilewright::network {
namespace {

constexpr int64_t too_many_bytes = int64_t{1} << 61;

tw_budget budget_of(const Cutting &cutting) {
    return {cutting.limit(), cutting.memory.has_value()};
}

int64_t whole_bytes_of(const Program &program) {
    const Shape &fields = program.unknowns.typical_values();
    const std::vector<ShapeRule> &rules = program.unknowns.rules();
    const bool fits =
        program.runs_whole && std::ranges::all_of(program.unknowns.flat_rules(), [&](size_t rule) {
            return value_at(rules[rule].holds, fields) != 0;
        });
    return fits ? value_at(program.workspace_bytes, fields) : too_many_bytes;
}

int64_t line_bytes(const Rehearsal &rehearsal, int line) {
    const tw_line &own = rehearsal.slide.lines[line];
    return own.held != TW_NONE ? 0
                               : rehearsal.numbers[own.planes] * rehearsal.numbers[own.row_bytes] *
                                     rehearsal.line_states[line].capacity;
}

}  // namespace

Rehearsal::Rehearsal(const Route &route, const Unknowns &unknowns)
    : numbers(value_at(route.tables.numbers, unknowns.typical_values())),
      stages(route.tables.stages),
      line_states(route.tables.lines.size()),
      stage_states(stages.size()),
      route_(route),
      fields_(unknowns.typical_values()) {
    slide.lines = route.tables.lines.data();
    slide.ports = route.tables.ports.data();
    slide.stages = stages.data();
    slide.own_bytes = [](void *closure, int stage, const tw_band *band) {
        const auto &self = *static_cast<const Rehearsal *>(closure);
        Shape values = self.fields_;
        values.insert(values.end(),
                      {band->source.end - band->source.first, band->padding_begin, band->padding_end});
        return value_at(self.route_.stages[stage].own_bytes, values);
    };
    slide.closure = this;
    slide.numbers = numbers.data();
    slide.line_states = line_states.data();
    slide.stage_states = stage_states.data();
}

int64_t Rehearsal::choose_bands(const Cutting &cutting) {
    const std::vector<tw_span> &spans = route_.tables.spans;
    return tw_choose_bands(&slide, spans.data(), static_cast<int>(spans.size()),
                           value_at(route_.held_bytes, fields_), budget_of(cutting));
}

bool is_banded(const Program &program) {
    const int64_t whole = whole_bytes_of(program);
    const Cutting &cutting = program.cutting;
    return program.banded && whole > cutting.limit() &&
           (cutting.is_advice ||
            tw_prefers_bands(Rehearsal(*program.banded, program.unknowns).choose_bands(cutting), whole,
                             budget_of(cutting)));
}

int64_t tensor_bytes_of(const Program &program) {
    return is_banded(program) ? Rehearsal(*program.banded, program.unknowns).choose_bands(program.cutting)
                              : value_at(program.workspace_bytes, program.unknowns.typical_values());
}

std::vector<SpanSummary> spans_of(const Program &program) {
    if (!program.banded) {
        return {};
    }
    const Route &route = *program.banded;
    Rehearsal rehearsal(route, program.unknowns);
    rehearsal.choose_bands(program.cutting);
    std::vector<SpanSummary> all;
    for (const tw_span &span : route.tables.spans) {
        SpanSummary summary = {route.spans[all.size()].first_call, route.spans[all.size()].end_call};
        for (int stage = span.first_stage; stage < span.end_stage; ++stage) {
            const tw_stage_state &state = rehearsal.stage_states[stage];
            if (const int64_t rows = rehearsal.numbers[rehearsal.stages[stage].rows]; rows > summary.rows) {
                summary.rows = rows;
                summary.band_rows = std::min(state.band_rows, rows);
            }
            summary.bytes = std::max(summary.bytes, state.copies + tw_stage_bytes(&rehearsal.slide, stage));
        }
        all.push_back(summary);
    }
    return all;
}

std::string hungriest_layer(const Program &program) {
    const Shape &fields = program.unknowns.typical_values();
    std::pair<int64_t, std::string> most = {-1, ""};
    const auto weigh = [&](const Call &call) {
        std::set<int> buffers;
        std::ranges::transform(call.tensors, std::inserter(buffers, buffers.end()), &Address::buffer);
        int64_t bytes = 0;
        for (const int buffer : buffers) {
            const Buffer &own = program.buffers[buffer];
            bytes += own.kind == Buffer::workspace ? value_at(own.bytes, fields) : 0;
        }
        most = bytes > most.first ? std::pair(bytes, call.name) : most;
    };
    if (!program.banded) {
        std::ranges::for_each(program.calls, weigh);
        return most.second;
    }
    const Route &route = *program.banded;
    std::ranges::for_each(std::span(program.band_calls).first(route.end_call).subspan(route.first_call),
                          weigh);
    Rehearsal thinnest(route, program.unknowns);
    thinnest.choose_bands({.memory = 0});
    for (int stage = 0; stage < std::ssize(route.stages); ++stage) {
        int64_t bytes = tw_stage_bytes(&thinnest.slide, stage);
        for (int port = thinnest.stages[stage].first_port; port < thinnest.stages[stage].end_port; ++port) {
            bytes += line_bytes(thinnest, route.tables.ports[port].line);
        }
        most = bytes > most.first ? std::pair(bytes, route.stages[stage].name) : most;
    }
    return most.second;
}

}  // namespace tilewright::network
