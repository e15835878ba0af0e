// The memory of a network's functions:
//
//     packed:     | stamp | where each packing starts | constants that kernels read as they are | packings |
//     workspace:  | tensors | weights that are packed during the call | each worker's scratch |
#include "compiler/emit/header_parts.h"
#include "compiler/emit/network.h"
#include "compiler/emit/network_route.h"
#include "compiler/emit/network_rules.h"
#include "support/digest.h"

namespace tilewright {
namespace {

using network::Call;

class NetworkSource {
public:
    NetworkSource(const PlannedNetwork &network, const network::WeightsFile &weights,
                  std::span<const std::vector<std::string>> pipelines)
        : network_(network),
          program_(network.program),
          weights_(weights),
          prototypes_(network),
          writer_(network, pipelines),
          sizes_(writer_.sizes) {}

    // The table of formulas comes first, but is only complete once all the rest is written.
    std::string text() {
        std::string rest = program_.banded ? route_source("banded", *program_.banded, writer_) : "";
        rest += program_.streamed ? route_source("streamed", *program_.streamed, writer_) : "";
        for (const auto write :
             {&NetworkSource::shape_checks, &NetworkSource::whole_checks, &NetworkSource::tensor_extents,
              &NetworkSource::packed_total, &NetworkSource::pack_file, &NetworkSource::whole_needs,
              &NetworkSource::calls, &NetworkSource::way_chooser}) {
            rest += (this->*write)();
        }
        rest += (network_.is_dynamic() ? shape_reader() + check_shape() + shape_functions() : "") +
                packed_size() + pack() + workspace_size() + metadata();
        rest += compute(program_.finds_sizes() ? found_report() : "");
        rest += program_.streamed ? stream_source(writer_, stamp()) : "";
        std::string includes;
        for (const std::string_view file :
             {"bands", "description", "frame", "progress", "streams", "weights", "workspace"}) {
            includes += fmt::format("#include \"runtime/{}.h\"\n", file);
        }
        return fmt::format("{}enum {{ TW_SIZES = {} }};\n{}{}", includes, sizes_.entries() + 1, sizes_.text(),
                           rest);
    }

private:
    static constexpr auto fault = [](auto &&...words) { return CallWriter::fault(words...); };

    // The formula of a `require` line is the model's own affair, and its value would tell a user nothing.
    std::string fault_in_rule(size_t rule, Size condition) {
        const std::string_view status = program_.unknowns.rules()[rule].status;
        const auto *origin = rule < program_.rule_origins.size() ? &program_.rule_origins[rule] : nullptr;
        if (origin != nullptr && origin->op == "require") {
            return fault(status, fmt::format("the model would take another path, or pass a limit, at '{}'",
                                             origin->name));
        }
        const Need need = need_of(condition);
        const std::string first = sizes_(need.first);
        return fault(status,
                     origin == nullptr ? "a layer" : fmt::format("the {} '{}'", origin->op, origin->name),
                     need.format, first + ", " + sizes_(need.second));
    }

    void add_rules(LongFunction &function, bool flat_ones) {
        std::set<std::string> tests;
        for (size_t rule = 0; rule < program_.unknowns.rules().size(); ++rule) {
            const bool is_wanted = program_.unknowns.flat_rules().contains(rule) == flat_ones;
            for (const Size condition :
                 is_wanted ? conditions_of(program_.unknowns.rules()[rule].holds) : Sizes{}) {
                if (const std::string test = sizes_(condition); tests.insert(test).second) {
                    function.add("if (!{}) return {};", test, fault_in_rule(rule, condition));
                }
            }
        }
    }

    std::string shape_checks() {
        LongFunction function("tw_check_sizes", {{"const int64_t *", "given"}, {"tw_fault *", "fault"}});
        add_rules(function, false);
        return function.text();
    }

    // What a shape must also meet, for the network to run whole.
    std::string whole_checks() {
        LongFunction function(
            "tw_check_whole",
            {{"const int64_t *", "given"}, {"int64_t *", "extents"}, {"tw_fault *", "fault"}});
        add_rules(function, true);
        writer_.add_shape_tests(function, program_.calls);
        if (!program_.runs_whole) {
            function.add("return {};", fault("TW_TOO_LARGE", "a band would be too large"));
        }
        return function.text();
    }

    std::string tensor_extents() {
        return (network_.has_derived_input() ? extents_of("input", program_.inputs) : "") +
               extents_of("output", program_.outputs);
    }

    std::string extents_of(const std::string &side, const std::vector<network::Argument> &tensors) {
        LongFunction function("tw_write_" + side + "_extents",
                              {{"const int64_t *", "given"}, {"int64_t *const *", "extents"}});
        for (size_t i = 0; i < tensors.size(); ++i) {
            function.add("if (extents[{}] == NULL) return TW_NULL_ARGUMENT;", i);
            for (size_t axis = 0; axis < tensors[i].shape.size(); ++axis) {
                function.add("extents[{}][{}] = {};", i, axis, sizes_(tensors[i].shape[axis]));
            }
        }
        return function.text();
    }

    std::string packed_total() {
        LongFunction function("tw_add_packed_bytes", {{"int64_t *", "bytes"}});
        for (const size_t call : program_.packings) {
            function.add("*bytes += {};", writer_.packed_bytes(program_.call(call), sizes_));
        }
        return function.text();
    }

    std::string pack_file() {
        LongFunction function("tw_pack_each", {{"const char *", "file"},
                                               {"char *", "packed"},
                                               {"char **", "next_packed"},
                                               {"const tw_context *", "context"}});
        for (const auto &[constant, offset] : writer_.kept) {
            function.add("memcpy(packed + {}, file + {}, {});", offset, weights_.starts[constant],
                         program_.constants[constant].bytes().size());
        }
        for (size_t number = 0; number < program_.packings.size(); ++number) {
            const Call &call = program_.call(program_.packings[number]);
            function.add("((uint64_t *)(packed + {}))[{}] = (uint64_t)(*next_packed - packed);",
                         CallWriter::starts_offset, number);
            std::vector<std::string> weights;
            weights.reserve(call.weights.size());
            for (const auto &[buffer, offset] : call.weights) {
                weights.push_back(fmt::format("(const void *)(file + {})",
                                              offset + weights_.starts[program_.buffers[buffer].index]));
            }
            function.add_checked(writer_.packing(call, weights, "*next_packed, context", sizes_));
            function.add("*next_packed += {};", writer_.packed_bytes(call, sizes_));
        }
        Block block;
        block.add("char *next_packed = packed + {};", writer_.kept_end);
        block.add("return tw_pack_each(file, packed, &next_packed, context);");
        return function.text() + block.after(
                                     "static tw_status tw_pack_file(const char *file, char *packed, const "
                                     "tw_context *context)");
    }

    std::string whole_needs() {
        LongFunction function("tw_whole_needs", {{"const int64_t *", "given"}, {"tw_needs *", "needs"}});
        function.add_each(writer_.needs(program_.calls, sizes_, false));
        return function.text();
    }

    std::string calls() {
        LongFunction function("tw_run_steps", CallWriter::run_parameters());
        double total = 0;
        for (const Call &call : program_.calls) {
            total += ProgressWriter::time_of(call);
        }
        ProgressWriter progress(total);
        for (const Call &call : program_.calls) {
            function.add_each(writer_.run(call, sizes_));
            progress.add_report(function, ProgressWriter::time_of(call));
        }
        return function.text();
    }

    // A network runs whole if that is within its limit, or if bands would do no better.
    std::string way_chooser() {
        const network::Cutting &cutting = program_.cutting;
        Block block;
        block.add("int64_t extents[{}];", most_streaming_axes);
        block.add("const tw_budget budget = {{{}, {}}};", cutting.limit(), cutting.memory.has_value());
        block.add("tw_status status = tw_check_whole(given, extents, fault);");
        block.add("way->needs = (tw_needs){{status == TW_OK ? {} : TW_HUGE}};",
                  sizes_(program_.workspace_bytes));
        block.add("way->is_banded = false;");
        if (program_.banded) {
            Block bands;
            bands.add("tw_frame frame = {{given}};");
            bands.add("tw_slide slide = tw_banded_slide(&frame, &way->bands);");
            bands.add("tw_banded_numbers(given, slide.numbers);");
            bands.add("tw_needs needs = {{tw_choose_bands(&slide, tw_banded_spans, {}, {}, budget)}};",
                      program_.banded->spans.size(), sizes_(program_.banded->held_bytes));
            bands.add(
                "way->is_banded = needs.tensors < TW_HUGE && {} && tw_banded_needs(given, &slide, extents, "
                "&needs) == TW_OK;",
                cutting.is_advice ? "true" : "tw_prefers_bands(needs.tensors, way->needs.tensors, budget)");
            bands.add("if (way->is_banded) way->needs = needs, status = TW_OK;");
            block.add("{}", bands.after("if (way->needs.tensors > budget.bytes && tw_banded_test(given, "
                                        "extents, NULL) == TW_OK)"));
        }
        block.add("if (status != TW_OK) return status;");
        if (cutting.must_be_met()) {
            block.add(
                "if (way->needs.tensors > budget.bytes) return {};",
                fault("TW_OVER_LIMIT", fmt::format("the layer '{}'", network::hungriest_layer(program_)),
                      "sets the least that would do, which is %lld bytes, and the limit is %lld",
                      "way->needs.tensors, budget.bytes"));
        }
        block.add("return way->is_banded ? TW_OK : tw_whole_needs(given, &way->needs);");
        return fmt::format("typedef struct tw_way {{ tw_needs needs; bool is_banded; {}}} tw_way;\n",
                           program_.banded ? "tw_banded_state bands; " : "") +
               block.after("static tw_status tw_choose_way(int64_t *given, tw_way *way, tw_fault *fault)");
    }

    // Statements that fill in the `found` struct, whatever the call's status.
    std::string found_report() {
        Block block;
        if (network_.is_dynamic()) {
            block.add("found->shape = *shape;");
        }
        for (size_t i = 0; i < program_.unknowns.found().size(); ++i) {
            if (const std::optional<int64_t> field = program_.unknowns.found()[i].capacity) {
                block.add("found->shape.{} = tw_greater(given[{}], given[{}]);", prototypes_.fields[*field],
                          *field, network::Unknowns::first_found + i);
            }
        }
        for (size_t i = 0; i < program_.found_shapes.size(); ++i) {
            for (size_t axis = 0; axis < program_.found_shapes[i].size(); ++axis) {
                block.add("found->{}[{}] = status == TW_OK ? {} : 0;", prototypes_.outputs[i], axis,
                          sizes_(program_.found_shapes[i][axis]));
            }
        }
        return block.after("");
    }

    // A stream has no `way` to choose.
    std::string shape_reader() const {
        Block block;
        block.add("if (shape == NULL) return TW_NULL_ARGUMENT;");
        for (size_t i = 0; i < prototypes_.fields.size(); ++i) {
            const std::string &field = prototypes_.fields[i];
            block.add("given[{}] = shape->{};", i, field);
            if (program_.unknowns.is_capacity(static_cast<int64_t>(i))) {
                block.add("if (given[{0}] == 0) given[{0}] = {1};", i, program_.unknowns.typical_values()[i]);
            }
            block.add("if (given[{}] < 1) return {};", i, fault("TW_BAD_SIZE", field + " must be positive"));
            block.add("if (given[{}] > {}) return {};", i, max_axis_extent,
                      fault("TW_TOO_LARGE", fmt::format("{} must be at most {}", field, max_axis_extent)));
        }
        block.add("{}(given);", SizeTable::function_of(0));
        block.add("const tw_status status = tw_check_sizes(given, fault);");
        block.add("return status != TW_OK || way == NULL ? status : tw_choose_way(given, way, fault);");
        return block.after(
            fmt::format("static tw_status tw_read_shape(const {}_shape *shape, int64_t *given, tw_way *way, "
                        "tw_fault *fault)",
                        network_.name));
    }

    // A plain rule that the shape breaks is a better answer than the first layer to notice.
    std::string check_shape() const {
        Block block;
        block.add("int64_t given[TW_SIZES] = {{0}};");
        block.add("tw_fault noted, *fault = &noted;");
        block.add("const tw_status status = tw_read_shape(shape, given, way, fault);");
        block.add("if (why == NULL || bytes == 0) return status;");
        block.add("*why = 0;");
        block.add("if (shape == NULL) tw_append(why, bytes, tw_status_text(status), NULL);");
        block.add("if (shape == NULL || status == TW_OK) return status;");
        std::vector<std::string> formats;
        std::vector<std::string> values;
        std::vector<std::string> are_in_range;
        for (const std::string &field : prototypes_.fields) {
            formats.push_back(field + "=%lld");
            values.push_back("shape->" + field);
            are_in_range.push_back(
                fmt::format("given[{0}] >= 1 && given[{0}] <= {1}", values.size() - 1, max_axis_extent));
        }
        block.add(R"(tw_append(why, bytes, "the network cannot take {}: ", (const int64_t[]){{{}}});)",
                  fmt::join(formats, ", "), fmt::join(values, ", "));
        Block plain;
        for (const auto &[holds, words] : plain_rules(program_.unknowns, prototypes_.fields)) {
            plain.add("if (cause == TW_OK && !{}) cause = {};", plain(holds), fault("TW_BAD_SIZE", words));
        }
        block.add("tw_status cause = TW_OK;");
        block.add("{}", plain.after(fmt::format("if ({})", fmt::join(are_in_range, " && "))));
        block.add("tw_append_fault(why, bytes, cause != TW_OK ? cause : status, noted);");
        block.add("return status;");
        return block.after(fmt::format("static tw_status tw_explain_shape(const {}_shape *shape, tw_way "
                                       "*way, char *why, size_t bytes)",
                                       network_.name)) +
               prototypes_.check_shape +
               " { tw_way way; return tw_explain_shape(shape, &way, why, bytes); }\n";
    }

    static Block opening_with(std::string_view read_shape, std::string_view if_bad) {
        Block block;
        block.add("int64_t given[TW_SIZES] = {{0}};");
        block.add("tw_way way;");
        block.add("tw_status status = {};", read_shape);
        block.add("if (status != TW_OK) return {};", if_bad);
        return block;
    }

    Block opening(std::string_view if_bad) const {
        return opening_with(network_.is_dynamic() ? "tw_read_shape(shape, given, &way, NULL)"
                                                  : "tw_choose_way(given, &way, NULL)",
                            if_bad);
    }

    Block packing_opening(std::string_view if_bad) const {
        return opening_with(network_.is_dynamic()
                                ? "shape == NULL ? TW_OK : tw_read_shape(shape, given, &way, NULL)"
                                : "TW_OK",
                            if_bad);
    }

    std::string shape_functions() const {
        return (network_.has_derived_input()
                    ? shape_function("input", prototypes_.inputs, prototypes_.input_shape)
                    : "") +
               shape_function("output", prototypes_.outputs, prototypes_.output_shape);
    }

    std::string shape_function(std::string_view side, std::vector<std::string> names,
                               const std::string &prototype) const {
        Block block = opening("status");
        for (std::string &name : names) {
            name.replace(0, side.size(), "extents");
        }
        block.add("return tw_write_{}_extents(given, (int64_t *[]){{{}}});", side, fmt::join(names, ", "));
        return block.after(prototype);
    }

    std::string packed_size() const {
        Block block = packing_opening("0");
        block.add("int64_t bytes = {};", writer_.kept_end);
        block.add("tw_add_packed_bytes(&bytes);");
        block.add("return tw_addressable(bytes);");
        return block.after(prototypes_.packed_size);
    }

    std::string stamp() const {
        std::string recipes = fmt::format("{} {}", weights_.header, writer_.kept_end);
        for (const Kernel &kernel : network_.kernels) {
            recipes += kernel.recipe();
        }
        return fmt::format("0x{}u", digest_of(recipes));
    }

    std::string pack() const {
        Block block = packing_opening("status");
        std::string coded;
        for (const auto &[start, codes_start, table_start, coding] : weights_.decodings) {
            coded += fmt::format("{{{}, {}, {}, {}, {}, {:d}}},\n", start, codes_start, table_start,
                                 fmt::join(coding.codes.shape(), ", "), coding.table.shape()[0],
                                 coding.codes.type() == DataType::i8);
        }
        block.add("static const tw_coded_weights coded[] = {{{}{{0}}}};", coded);
        block.add("const tw_weights_file file = {{{}, {}, 0x{}u, {}, tw_pack_file, {}, coded}};",
                  weights_.bytes, weights_.header.size(), digest_of(weights_.header), stamp(),
                  weights_.decoded_bytes);
        block.add("return tw_pack_weights(&file, weights, bytes, packed, context);");
        return block.after(prototypes_.pack);
    }

    std::string workspace_size() const {
        Block block = opening("0");
        block.add(
            "return tw_workspace_size(way.needs.tensors + way.needs.repacked, way.needs.scratch, context);");
        return block.after(prototypes_.workspace_size);
    }

    std::string compute(const std::string &report) const {
        Block block = opening("status");
        if (program_.finds_sizes()) {
            block.add("if (found == NULL) return TW_NULL_ARGUMENT;");
        }
        const auto add_list = [&](std::string_view declaration, const std::vector<std::string> &names) {
            std::string list;
            for (const std::string &name : names) {
                block.add("if ({} == NULL) return TW_NULL_ARGUMENT;", name);
                block.add("if ((uintptr_t){0} % sizeof *{0} != 0) return TW_MISALIGNED;", name);
                list += name + ", ";
            }
            block.add("{}[] = {{{}NULL}};", declaration, list);  // C has no empty arrays.
        };
        add_list("const void *all_inputs", prototypes_.inputs);
        add_list("void *all_outputs", prototypes_.outputs);
        block.add("{}", LongFunction::checked(fmt::format("tw_check_stamp(packed, {})", stamp())));
        block.add("tw_workspace opened;");
        block.add("{}", LongFunction::checked("tw_open_workspace(&opened, workspace, way.needs.tensors + "
                                              "way.needs.repacked, way.needs.scratch, context)"));
        const std::string_view arguments =
            "given, all_inputs, all_outputs, packed, workspace, (char *)workspace + way.needs.tensors, "
            "&opened.context";
        block.add("status = tw_report(&opened.context, 0);");
        if (program_.banded) {
            block.add("tw_frame frame = {{{}}};", arguments);
            block.add("tw_slide slide = tw_banded_slide(&frame, &way.bands);");
            block.add("if (status == TW_OK && way.is_banded) status = tw_banded_run({}, &slide);", arguments);
        }
        block.add("if (status == TW_OK && !way.is_banded) status = tw_run_steps({});", arguments);
        block.add("if (status == TW_OK) status = tw_report(&opened.context, 1);");
        block.add("{}return status;", report);
        return block.after(prototypes_.compute);
    }

    std::string metadata() const {
        std::string entries;
        for (const auto &[key, value] : program_.metadata) {
            entries += fmt::format("{{{{{}, {}}}, {{{}, {}}}}},\n", c_string(key), c_string(value),
                                   key.size(), value.size());
        }
        return fmt::format(
            "static const tw_entry tw_entries[] = {{\n{0}{{{{NULL}}}}}};\n"
            "{1} {{ return tw_find_value(tw_entries, key, bytes); }}\n"
            "{2} {{ return tw_copy_entry(&tw_entries[index < {3} ? index : {3}], texts, bytes); }}\n",
            entries, prototypes_.metadata, prototypes_.metadata_entry, program_.metadata.size());
    }

    const PlannedNetwork &network_;
    const network::Program &program_;
    const network::WeightsFile &weights_;
    NetworkPrototypes prototypes_;
    CallWriter writer_;
    SizeTable &sizes_;
};

}  // namespace

std::string network_source(const PlannedNetwork &network, const network::WeightsFile &weights,
                           std::span<const std::vector<std::string>> pipelines) {
    return NetworkSource(network, weights, pipelines).text();
}

}  // namespace tilewright
