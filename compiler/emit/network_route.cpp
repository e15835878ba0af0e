#include "compiler/emit/network_route.h"

namespace tilewright {
namespace {

class RouteSource {
public:
    RouteSource(const std::string &name, const network::Route &route, CallWriter &writer)
        : prefix_("tw_" + name), route_(route), tables_(route.tables), writer_(writer) {}

    std::string text() {
        std::string all = tables();
        for (size_t stage = 0; stage < route_.stages.size(); ++stage) {
            all += stage_functions(stage);
        }
        for (const auto write : {&RouteSource::slide, &RouteSource::numbers, &RouteSource::shape_tests,
                                 &RouteSource::needs, &RouteSource::run}) {
            all += (this->*write)();
        }
        return all;
    }

private:
    std::span<const network::Call> calls(size_t first, size_t end) const {
        return std::span(writer_.program.band_calls).first(end).subspan(first);
    }

    // Those that come before a span, or with the number of spans after the last.
    std::span<const network::Call> whole_calls(size_t span) const {
        return calls(span == 0 ? route_.first_call : route_.spans[span - 1].end_call,
                     span == route_.spans.size() ? route_.end_call : route_.spans[span].first_call);
    }

    // It ends with a blank entry, since C has no empty arrays.
    template <typename Entry, typename Write>
    std::string table(std::string_view type, const std::vector<Entry> &entries, const Write &write) const {
        std::string text = fmt::format("static const tw_{0} {1}_{0}s[] = {{\n", type, prefix_);
        for (const Entry &entry : entries) {
            text += fmt::format("{{{}}},\n", write(entry));
        }
        return text + "{0}};\n";
    }

    template <typename... Numbers>
    static std::string listed(Numbers... numbers) {
        return fmt::to_string(fmt::join({static_cast<int64_t>(numbers)...}, ", "));
    }

    std::string tables() const {
        return table("line", tables_.lines,
                     [](const tw_line &line) {
                         return listed(line.rows, line.planes, line.row_bytes, line.writer, line.held,
                                       line.first_reader);
                     }) +
               table("port", tables_.ports,
                     [](const tw_port &port) {
                         return listed(port.role, port.line, port.stage, port.next_reader);
                     }) +
               table("stage", tables_.stages,
                     [](const tw_stage &stage) {
                         const tw_window &window = stage.window;
                         const tw_move &move = stage.move;
                         return fmt::format(
                             "{}, {{{}}}, {{{}, {}u, {}}}",
                             listed(stage.first_port, stage.end_port, stage.rows, stage.tile_rows,
                                    stage.initial),
                             listed(window.kind, window.span, window.stride, window.begin, window.end),
                             listed(move.kind, move.rows, move.start, move.scale, move.divisor, move.step,
                                    move.repeats),
                             move.fill, listed(move.rule, move.rounding, move.never_ends, move.doubt));
                     }) +
               table("span", tables_.spans,
                     [](const tw_span &span) {
                         return listed(span.first_stage, span.end_stage, span.first_line, span.end_line,
                                       span.start);
                     }) +
               fmt::format(
                   "typedef struct {0}_state {{ int64_t numbers[{1}]; tw_line_state lines[{2}]; "
                   "tw_stage_state "
                   "stages[{3}]; }} {0}_state;\n",
                   prefix_, tables_.numbers.size() + 1, tables_.lines.size() + 1, tables_.stages.size() + 1);
    }

    // Each finds its band in `given`.
    std::string stage_functions(size_t number) {
        const network::Stage &stage = route_.stages[number];
        const std::span<const network::Call> own = calls(stage.first_call, stage.end_call);
        Block bytes;
        bytes.add("return {};", bytes(stage.own_bytes));

        Block needs;
        needs.add("tw_status status = TW_OK;");
        for (const network::Call &call : own) {
            needs.add("{}", LongFunction::checked(writer_.shape_test(call, needs)));
        }
        needs.add("{}\nreturn status;", fmt::join(writer_.needs(own, needs, true), "\n"));

        Block run;
        run.add("tw_status status = TW_OK;");
        for (const auto &[type, name] : CallWriter::run_parameters()) {
            run.add("{0}{1} = frame->{1};", type, name);
        }
        for (const network::Call &call : own) {
            run.add("{}", fmt::join(writer_.run(call, run), "\n"));
        }
        run.add("return status;");

        return bytes.after(fmt::format("static int64_t {}_bytes_{}(const int64_t *given)", prefix_, number)) +
               needs.after(fmt::format(
                   "static tw_status {}_needs_{}(const int64_t *given, int64_t *extents, tw_needs *needs)",
                   prefix_, number)) +
               run.after(fmt::format(
                   "static tw_status {}_run_{}(const tw_frame *frame, void *const *ports, char *own)",
                   prefix_, number));
    }

    std::string slide() {
        std::string codes;
        for (size_t stage = 0; stage < route_.stages.size(); ++stage) {
            codes += fmt::format("{{{0}_bytes_{1}, {0}_needs_{1}, {0}_run_{1}}},\n", prefix_, stage);
        }
        return fmt::format(R"(static const tw_stage_code {0}_codes[] = {{
{1}{{NULL}}}};
static tw_slide {0}_slide(tw_frame *frame, {0}_state *state) {{
frame->codes = {0}_codes;
frame->band = frame->given + {2};
return (tw_slide){{.lines = {0}_lines, .ports = {0}_ports, .stages = {0}_stages, .own_bytes = tw_own_bytes,
                  .run = tw_run_stage, .closure = frame, .numbers = state->numbers, .line_states = state->lines,
                  .stage_states = state->stages, .memory = frame->workspace, .context = frame->context}};
}}
)",
                           prefix_, codes, writer_.program.unknowns.count());
    }

    std::string numbers() {
        LongFunction function(prefix_ + "_numbers", {{"const int64_t *", "given"}, {"int64_t *", "numbers"}});
        for (size_t i = 0; i < tables_.numbers.size(); ++i) {
            function.add("numbers[{}] = {};", i, writer_.sizes(tables_.numbers[i]));
        }
        return function.text();
    }

    std::string shape_tests() {
        LongFunction function(
            prefix_ + "_test",
            {{"const int64_t *", "given"}, {"int64_t *", "extents"}, {"tw_fault *", "fault"}});
        for (size_t span = 0; span <= route_.spans.size(); ++span) {
            writer_.add_shape_tests(function, whole_calls(span));
        }
        return function.text();
    }

    std::string needs() {
        LongFunction function(prefix_ + "_needs", {{"const int64_t *", "given"},
                                                   {"const tw_slide *", "slide"},
                                                   {"int64_t *", "extents"},
                                                   {"tw_needs *", "needs"}});
        function.add_checked(
            fmt::format("tw_raise_to_stages(slide, {}, extents, needs)", route_.stages.size()));
        for (size_t span = 0; span <= route_.spans.size(); ++span) {
            function.add_each(writer_.needs(whole_calls(span), writer_.sizes, false));
        }
        return function.text();
    }

    double time_of(const tw_span &span) const {
        double time = 0;
        for (int number = span.first_stage; number < span.end_stage; ++number) {
            const network::Stage &stage = route_.stages[number];
            const int64_t rows =
                writer_.program.unknowns.typical(tables_.numbers[tables_.stages[number].rows]);
            for (const network::Call &call : calls(stage.first_call, stage.end_call)) {
                time += ProgressWriter::time_of(call) * static_cast<double>(rows) /
                        static_cast<double>(stage.planned_rows);
            }
        }
        return time;
    }

    double total_time() const {
        double time = 0;
        for (size_t span = 0; span <= route_.spans.size(); ++span) {
            for (const network::Call &call : whole_calls(span)) {
                time += ProgressWriter::time_of(call);
            }
            time += span < route_.spans.size() ? time_of(tables_.spans[span]) : 0;
        }
        return time;
    }

    std::string run() {
        std::vector<LongFunction::Parameter> parameters = CallWriter::run_parameters();
        parameters.push_back({"tw_slide *", "slide"});
        LongFunction function(prefix_ + "_run", parameters);
        ProgressWriter progress(route_.is_stream() ? 0 : total_time());
        for (size_t span = 0; span <= route_.spans.size(); ++span) {
            for (const network::Call &call : whole_calls(span)) {
                function.add_each(writer_.run(call, writer_.sizes));
                progress.add_report(function, ProgressWriter::time_of(call));
            }
            if (span < route_.spans.size() && !route_.is_stream()) {
                const double before = progress.advance(0);
                function.add_checked(
                    fmt::format("tw_run_span(slide, &{}_spans[{}], (void *const[]){{{}}}, {:.4f}, {:.4f})",
                                prefix_, span, writer_.held_pointers(route_.spans[span].held), before,
                                progress.advance(time_of(tables_.spans[span]))));
            }
        }
        return function.text();
    }

    std::string prefix_;
    const network::Route &route_;
    const network::Route::Tables &tables_;
    CallWriter &writer_;
};

}  // namespace

std::string route_source(const std::string &name, const network::Route &route, CallWriter &writer) {
    return RouteSource(name, route, writer).text();
}

}  // namespace tilewright
