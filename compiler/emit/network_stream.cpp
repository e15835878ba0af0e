// The memory of a stream:
//
//     state:      | tw_state | what the fixed inputs gave | the lines |
//     workspace:  | a stage's copies and own tensors | weights that are packed during a push | each worker's
//     scratch |
#include "compiler/emit/header_parts.h"
#include "compiler/emit/network_route.h"

namespace tilewright {
namespace {

struct StreamPrototypes {
    NetworkPrototypes whole;
    std::vector<std::string> fixed, streamed;  // The names of the inputs.
    std::string check_shape, output_shape, state_size, workspace_size, start, lengths, push, finish;

    StreamPrototypes(const PlannedNetwork &network, const network::Stream &stream) : whole(network) {
        const network::Program &program = network.program;
        std::string fixed_list;
        std::string streamed_list;
        std::string written;
        for (size_t i = 0; i < whole.inputs.size(); ++i) {
            (stream.input_axes[i] ? streamed : fixed).push_back(whole.inputs[i]);
            (stream.input_axes[i] ? streamed_list : fixed_list) +=
                fmt::format("const {} *{}, ", c_element(program.inputs[i].type), whole.inputs[i]);
        }
        for (size_t i = 0; i < whole.outputs.size(); ++i) {
            written += fmt::format("{} *{}, ", c_element(program.outputs[i].type), whole.outputs[i]);
        }
        const std::string name = network.name + "_stream";
        const std::string shape = fmt::format("const {}_shape *shape", network.name);
        const std::string counts = fmt::format("int64_t lengths[{}]", whole.outputs.size());
        const std::string_view memory = "const void *packed, void *workspace, ";
        const std::string_view context = "const tw_context *context";
        const auto renamed = [&](std::string prototype) {
            return prototype.insert(std::string_view("tw_status ").size() + network.name.size(), "_stream");
        };
        check_shape = renamed(whole.check_shape);
        output_shape = renamed(whole.output_shape);
        state_size = fmt::format("size_t {}_state_size({})", name, shape);
        workspace_size = fmt::format("size_t {}_workspace_size({}, {})", name, shape, context);
        start = fmt::format("tw_status {}_start({}, void *state, {}{}{})", name, shape, fixed_list, memory,
                            context);
        lengths = fmt::format("tw_status {}_lengths(const void *state, int64_t length, {})", name, counts);
        push = fmt::format("tw_status {}_push(void *state, int64_t length, {}{}{}{}, {})", name,
                           streamed_list, memory, written, counts, context);
        finish = fmt::format("tw_status {}_finish(void *state, {}{}{}, {})", name, memory, written, counts,
                             context);
    }
};

std::string alignment_tests(const std::vector<std::string> &names) {
    std::string text;
    for (const std::string &name : names) {
        text += fmt::format("if ((uintptr_t){0} % sizeof *{0} != 0) return TW_MISALIGNED;\n", name);
    }
    return text;
}

std::string listed_with_end(const auto &entries, std::string_view end) {
    return fmt::format("{}{}{}", fmt::join(entries, ", "), entries.empty() ? "" : ", ", end);
}

// The numbers that depend on time, from the length alone.
std::string length_setter(const network::Route &route, const network::Stream &stream, size_t fields) {
    Block block;
    block.add("int64_t given[{}] = {{0}};", fields);
    for (const int64_t field : stream.time_fields) {
        block.add("given[{}] = length;", field);
    }
    for (const size_t number : stream.growing_numbers) {
        block.add("numbers[{}] = {};", number, block(route.tables.numbers[number]));
    }
    return block.after("static void tw_set_length(void *closure, int64_t length, int64_t *numbers)");
}

// What the public functions share.
constexpr std::string_view stream_core = R"(
static const tw_stream tw_the_stream = {{
{{0, {stages}, 0, {lines}, 0}}, (const int[]){{{input_lines}}}, (const int[]){{{output_lines}}}, {inputs}, {outputs}, {piece},
tw_set_length}};

typedef struct tw_state {{
_Alignas(TW_PACKED_ALIGNMENT) uint64_t stamp; /* Only an open stream has it. */
int64_t held_bytes, line_bytes;
tw_needs needs;
int64_t given[TW_SIZES];
tw_streamed_state route;
}} tw_state;

static {name}_shape tw_at_any_length(const {name}_shape *shape) {{
{name}_shape own = *shape;
{typical_times}return own;
}}

static tw_status tw_prepare_stream(const {name}_shape *shape, tw_state *own) {{
static const int64_t capacities[] = {{{capacities}}}, most_source_rows[] = {{{most_source_rows}}};
if (shape == NULL) return TW_NULL_ARGUMENT;
const {name}_shape sized = tw_at_any_length(shape);
memset(own, 0, sizeof *own);
int64_t *given = own->given, extents[{most_axes}];
tw_status status = tw_read_shape(&sized, given, NULL, NULL);
if (status != TW_OK || (status = tw_streamed_test(given, extents, NULL)) != TW_OK) return status;
tw_streamed_numbers(given, own->route.numbers);
for (int line = 0; line < {lines}; ++line) own->route.lines[line].capacity = capacities[line];
for (int stage = 0; stage < {stages}; ++stage) own->route.stages[stage].most_source_rows = most_source_rows[stage];
tw_frame frame = {{given}};
tw_slide slide = tw_streamed_slide(&frame, &own->route);
own->held_bytes = {held_bytes};
own->line_bytes = tw_start_stream(&slide, &tw_the_stream);
own->needs.tensors = tw_stream_copy_bytes(&slide, &tw_the_stream);
if (tw_addressable(tw_add(own->held_bytes, own->line_bytes) + (int64_t)sizeof *own) == 0 || own->line_bytes >= TW_HUGE) return TW_TOO_LARGE;
return tw_streamed_needs(given, &slide, extents, &own->needs);
}}

static tw_status tw_test_state(const void *state) {{
return state == NULL ? TW_NULL_ARGUMENT : (uintptr_t)state % TW_PACKED_ALIGNMENT != 0 ? TW_MISALIGNED : TW_OK;
}}

/* At the end, the whole network must take the length. A long one stands for a shorter, which meets no limit. */
static tw_status tw_test_piece(const tw_state *own, int64_t length, const int64_t *lengths) {{
tw_status status = lengths == NULL ? TW_NULL_ARGUMENT : tw_test_state(own);
if (status != TW_OK) return status;
if (own->stamp != {stamp}) return TW_BAD_STREAM;
if (length != TW_STREAM_END) return length < 0 ? TW_BAD_SIZE : length > {most_extent} ? TW_TOO_LARGE : TW_OK;
int64_t given[TW_SIZES], total = own->route.lines[tw_the_stream.inputs[0]].done;
if (total == 0) return TW_OK;
total -= tw_greater(tw_ceil_div(total - {longest_checked}, {period}), 0) * {period};
memcpy(given, own->given, sizeof given);
{total_times}{work_out}(given);
return tw_check_sizes(given, NULL);
}}

static tw_status tw_open_stream(tw_state *own, const void *packed, void *workspace, const tw_context *context,
                                tw_workspace *opened, tw_frame *frame) {{
*frame = (tw_frame){{own->given, NULL, NULL, packed, own + 1, NULL, &opened->context}};
tw_status status = tw_check_stamp(packed, {stamp});
if (status != TW_OK) return status;
status = tw_open_workspace(opened, workspace, own->needs.tensors + own->needs.repacked, own->needs.scratch, context);
frame->repacked = status == TW_OK ? (char *)workspace + own->needs.tensors : NULL;
return status;
}}

static tw_status tw_feed(tw_state *own, int64_t length, const void *const *pieces, const void *packed, void *memory,
                         void *const *results, int64_t *lengths, const tw_context *context) {{
tw_workspace opened;
tw_frame frame;
tw_status status = tw_test_piece(own, length, lengths);
if (status != TW_OK || (status = tw_open_stream(own, packed, memory, context, &opened, &frame)) != TW_OK) return status;
const int64_t *given = own->given;
void *workspace = frame.workspace;
void *const held[] = {{{held}}};
tw_slide slide = tw_streamed_slide(&frame, &own->route);
slide.held = held;
slide.memory += own->held_bytes;
status = tw_feed_stream(&slide, &tw_the_stream, length, pieces, results, lengths, memory);
if (status != TW_NULL_ARGUMENT && (status != TW_OK || length == TW_STREAM_END)) own->stamp = 0;
return status;
}}
)";

constexpr std::string_view stream_fronts = R"(
{check_shape} {{
if (shape == NULL) return tw_explain_shape(NULL, NULL, why, bytes);
const {name}_shape sized = tw_at_any_length(shape);
tw_state own;
tw_status status = tw_explain_shape(&sized, NULL, why, bytes);
if (status == TW_OK && (status = tw_prepare_stream(shape, &own)) != TW_OK && why != NULL && bytes > 0) {{
tw_append(why, bytes, tw_status_text(status), NULL);
}}
return status;
}}

{output_shape} {{
int64_t *const extents_of[] = {{{extents}}};
tw_state own;
tw_status status = tw_prepare_stream(shape, &own);
if (status != TW_OK || (status = tw_write_output_extents(own.given, extents_of)) != TW_OK) return status;
{no_time}return TW_OK;
}}

{state_size} {{
tw_state own;
return tw_prepare_stream(shape, &own) == TW_OK ? sizeof own + (size_t)(own.held_bytes + own.line_bytes) : 0;
}}

{workspace_size} {{
tw_state own;
if (tw_prepare_stream(shape, &own) != TW_OK) return 0;
return tw_workspace_size(own.needs.tensors + own.needs.repacked, own.needs.scratch, context);
}}

{start} {{
tw_state *own = state;
tw_workspace opened;
tw_frame frame;
tw_status status = tw_test_state(state);
if (status != TW_OK) return status;
own->stamp = 0;
{fixed_tests}if ((status = tw_prepare_stream(shape, own)) != TW_OK) return status;
if ((status = tw_open_stream(own, packed, workspace, context, &opened, &frame)) != TW_OK) return status;
const void *const inputs[] = {{{fixed}}};
status = tw_streamed_run(own->given, inputs, NULL, packed, frame.workspace, frame.repacked, frame.context, NULL);
own->stamp = status == TW_OK ? {stamp} : 0;
return status;
}}

{lengths} {{
const tw_state *own = state;
const tw_status status = tw_test_piece(own, length, lengths);
if (status != TW_OK) return status;
tw_streamed_state route = own->route;
tw_frame frame = {{(int64_t *)own->given}};
tw_slide slide = tw_streamed_slide(&frame, &route);
tw_aim_stream(&slide, &tw_the_stream, length, lengths);
return TW_OK;
}}

{push} {{
if (length < 0) return TW_BAD_SIZE;
{streamed_tests}{output_tests}return tw_feed(state, length, (const void *const[]){{{streamed}}}, packed, workspace, (void *const[]){{{outputs}}}, lengths, context);
}}

{finish} {{
{output_tests}return tw_feed(state, TW_STREAM_END, NULL, packed, workspace, (void *const[]){{{outputs}}}, lengths, context);
}}
)";

std::string core_source(CallWriter &writer, const std::string &stamp) {
    const network::Route &route = *writer.program.streamed;
    const network::Stream &stream = route.stream;
    const std::vector<std::string> fields = NetworkPrototypes(writer.network).fields;
    std::string typical_times;
    std::string total_times;
    for (const int64_t field : stream.time_fields) {
        typical_times +=
            fmt::format("own.{} = {};\n", fields[field], writer.program.unknowns.typical_values()[field]);
        total_times += fmt::format("given[{}] = total;\n", field);
    }
    const std::string held = writer.held_pointers(route.spans.front().held);
    const std::string held_bytes = writer.sizes(route.held_bytes);
    return length_setter(route, stream, fields.size()) +
           fmt::format(stream_core, fmt::arg("name", writer.network.name), fmt::arg("stamp", stamp),
                       fmt::arg("stages", route.stages.size()), fmt::arg("lines", route.tables.lines.size()),
                       fmt::arg("input_lines", fmt::join(stream.input_lines, ", ")),
                       fmt::arg("output_lines", fmt::join(stream.output_lines, ", ")),
                       fmt::arg("inputs", stream.input_lines.size()),
                       fmt::arg("outputs", stream.output_lines.size()), fmt::arg("piece", stream.piece_rows),
                       fmt::arg("typical_times", typical_times), fmt::arg("total_times", total_times),
                       fmt::arg("capacities", listed_with_end(stream.capacities, "0")),
                       fmt::arg("most_source_rows", listed_with_end(stream.most_source_rows, "0")),
                       fmt::arg("most_axes", most_streaming_axes), fmt::arg("held_bytes", held_bytes),
                       fmt::arg("most_extent", max_axis_extent),
                       fmt::arg("longest_checked", stream.longest_checked), fmt::arg("period", stream.period),
                       fmt::arg("work_out", SizeTable::function_of(0)), fmt::arg("held", held));
}

}  // namespace

std::vector<std::string> stream_functions(const PlannedNetwork &network) {
    std::vector<std::string> names;
    for (const std::string_view word : {"check_shape", "output_shape", "state_size", "workspace_size",
                                        "start", "lengths", "push", "finish"}) {
        names.push_back(fmt::format("{}_stream_{}", network.name, word));
    }
    return names;
}

std::string stream_declarations(const PlannedNetwork &network) {
    const network::Stream &stream = network.program.streamed->stream;
    const StreamPrototypes prototypes(network, stream);
    std::string macros;
    for (size_t i = 0; i < stream.input_axes.size(); ++i) {
        if (const std::optional<int64_t> axis = stream.input_axes[i]) {
            macros += fmt::format("#define {}_TIME_AXIS {}\n",
                                  macro_name(network.name, prototypes.whole.inputs[i]), *axis);
        }
    }
    for (size_t i = 0; i < stream.outputs.size(); ++i) {
        const auto &[axis, delay, rows, period, slack] = stream.outputs[i];
        macros += fmt::format(
            "#define {0}_TIME_AXIS {1}\n#define {0}_DELAY {2}\n#define {0}_MOST(length) ((int64_t)(length) * "
            "{3} / {4} + {5})\n",
            macro_name(network.name, prototypes.whole.outputs[i]), axis, delay, rows, period, slack);
    }
    std::vector<std::string> times;
    for (const int64_t field : stream.time_fields) {
        times.push_back(prototypes.whole.fields[field]);
    }
    return fmt::format(
        R"(/* A stream takes its input in pieces of any length along time, and gives all of the output that is then certain.
 * Joined along time, the pieces are what {name} gives for the whole. Each is dense, with its own length as its extent
 * along time. An output holds back at most DELAY, and a push of `length` gives it at most MOST(length). */
{macros}
/* These functions ignore the shape's {times}, and give the outputs an extent of 0 along time. */
{check_shape};
{output_shape};

/* The state and the workspace are aligned to TW_PACKED_ALIGNMENT. The state holds no pointer, so a copy of it is
 * a stream too. The workspace holds nothing between calls. Inputs with no axis for time are given at the start. */
{state_size};
{workspace_size};
{start};

/* `lengths` gets each output's extent along time. The first function only says what the next push would give, or
 * for a length of TW_STREAM_END what finishing would. Finishing gives the status that {name} has for the whole length.
 * On one thread these allocate nothing, take no lock and make no system call. */
{lengths};
{push};
{finish};

)",
        fmt::arg("name", network.name), fmt::arg("macros", macros),
        fmt::arg("times", fmt::join(times, " and ")), fmt::arg("check_shape", prototypes.check_shape),
        fmt::arg("output_shape", prototypes.output_shape), fmt::arg("state_size", prototypes.state_size),
        fmt::arg("workspace_size", prototypes.workspace_size), fmt::arg("start", prototypes.start),
        fmt::arg("lengths", prototypes.lengths), fmt::arg("push", prototypes.push),
        fmt::arg("finish", prototypes.finish));
}

std::string stream_source(CallWriter &writer, const std::string &stamp) {
    const network::Stream &stream = writer.program.streamed->stream;
    const StreamPrototypes prototypes(writer.network, stream);
    std::vector<std::string> extents = prototypes.whole.outputs;
    std::string no_time;
    for (size_t i = 0; i < extents.size(); ++i) {
        extents[i].replace(0, std::string_view("output").size(), "extents");
        no_time += fmt::format("{}[{}] = 0;\n", extents[i], stream.outputs[i].axis);
    }
    std::vector<std::string> fixed = prototypes.whole.inputs;
    std::string fixed_tests = alignment_tests(prototypes.fixed);
    for (size_t i = 0; i < fixed.size(); ++i) {
        fixed_tests +=
            stream.input_axes[i] ? "" : fmt::format("if ({} == NULL) return TW_NULL_ARGUMENT;\n", fixed[i]);
        fixed[i] = stream.input_axes[i] ? "NULL" : fixed[i];
    }
    return core_source(writer, stamp) +
           fmt::format(stream_fronts, fmt::arg("name", writer.network.name), fmt::arg("stamp", stamp),
                       fmt::arg("check_shape", prototypes.check_shape),
                       fmt::arg("output_shape", prototypes.output_shape),
                       fmt::arg("state_size", prototypes.state_size),
                       fmt::arg("workspace_size", prototypes.workspace_size),
                       fmt::arg("start", prototypes.start), fmt::arg("lengths", prototypes.lengths),
                       fmt::arg("push", prototypes.push), fmt::arg("finish", prototypes.finish),
                       fmt::arg("extents", fmt::join(extents, ", ")), fmt::arg("no_time", no_time),
                       fmt::arg("fixed", fmt::join(fixed, ", ")), fmt::arg("fixed_tests", fixed_tests),
                       fmt::arg("streamed", fmt::join(prototypes.streamed, ", ")),
                       fmt::arg("streamed_tests", alignment_tests(prototypes.streamed)),
                       fmt::arg("outputs", fmt::join(prototypes.whole.outputs, ", ")),
                       fmt::arg("output_tests", alignment_tests(prototypes.whole.outputs)));
}

}  // namespace tilewright
