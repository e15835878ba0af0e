// The memory of a network's functions:
//
//     packed:     | stamp | where each packing starts | constants that kernels read as they are | packings |
//     workspace:  | tensors | weights that are packed during the call | each worker's scratch |
#include "compiler/emit/header_parts.h"
#include "compiler/emit/network.h"
#include "compiler/emit/network_function.h"
#include "compiler/emit/network_rules.h"
#include "support/digest.h"

namespace tilewright {
namespace {

using network::Address;
using network::Buffer;
using network::Call;

constexpr int64_t starts_offset = network::buffer_alignment;  // The stamp comes first.

class NetworkSource {
public:
    NetworkSource(const PlannedNetwork &network, const network::WeightsFile &weights,
                  std::span<const std::vector<std::string>> pipelines)
        : network_(network),
          program_(network.program),
          weights_(weights),
          pipelines_(pipelines),
          prototypes_(network),
          sizes_(program_.unknowns),
          kept_end_(starts_offset + round_up(std::ssize(program_.packings) * int64_t{sizeof(uint64_t)},
                                             network::buffer_alignment)) {
        for (const Call &call : program_.calls) {
            keep_constants(call.tensors);
            if (call.packs_in_call()) {
                keep_constants(call.weights);
            }
        }
    }

    // The inner functions are written first, since the public ones must know how many formulas there are.
    std::string text() {
        std::string inner;
        for (const auto write :
             {&NetworkSource::shape_checks, &NetworkSource::tensor_extents, &NetworkSource::packed_total,
              &NetworkSource::pack_file, &NetworkSource::tensor_bytes, &NetworkSource::scratch_bytes,
              &NetworkSource::calls}) {
            inner += (this->*write)();
        }
        const std::string report = program_.finds_sizes() ? found_report() : "";
        return "#include \"runtime/description.h\"\n#include \"runtime/weights.h\"\n#include "
               "\"runtime/workspace.h\"\n" +
               sizes_.text() + inner +
               (network_.is_dynamic() ? shape_reader() + check_shape() + shape_functions() : "") +
               packed_size() + pack() + workspace_size() + compute(report) + metadata();
    }

private:
    void keep_constants(const std::vector<Address> &addresses) {
        for (const Address &address : addresses) {
            const Buffer &buffer = program_.buffers[address.buffer];
            if (buffer.kind == Buffer::constant && kept_.emplace(buffer.index, kept_end_).second) {
                kept_end_ += round_up(buffer.bytes, network::buffer_alignment);
            }
        }
    }

    const std::string &kernel_of(const Call &call) const {
        return network_.kernels[network_.kernel_of_call[&call - program_.calls.data()]].name;
    }

    // The first argument of a kernel's functions, if it takes a shape, and then `rest`.
    std::string with_shape(const Call &call, const Sizes &fields, std::string_view rest) {
        if (!call.problem->is_dynamic()) {
            return std::string(rest);
        }
        return fmt::format("&(const {}_shape){{{}}}{}{}", kernel_of(call), sizes_.listed(fields),
                           rest.empty() ? "" : ", ", rest);
    }

    // Weights that are packed ahead serve every size, so they are packed for the typical ones.
    Sizes fields_for_packing(const Call &call) const {
        return call.packing ? sizes_of(program_.unknowns.typical(call.fields())) : call.fields();
    }

    std::string packed_bytes(const Call &call) {
        return fmt::format("tw_packed_bytes_of_{}({})", kernel_of(call),
                           with_shape(call, fields_for_packing(call), ""));
    }

    std::string packing(const Call &call, std::vector<std::string> weights, std::string_view rest) {
        if (call.problem->weights()[1].is_absent()) {
            weights.insert(weights.begin() + 1, "NULL");
        }
        const std::string arguments = fmt::format("{}, {}", fmt::join(weights, ", "), rest);
        return fmt::format("{}_pack({})", kernel_of(call),
                           with_shape(call, fields_for_packing(call), arguments));
    }

    std::vector<std::string> pointers(const std::vector<Address> &addresses) {
        std::vector<std::string> texts;
        for (const auto &[index, offset] : addresses) {
            const Buffer &buffer = program_.buffers[index];
            const std::string base = buffer.kind == Buffer::input ? fmt::format("inputs[{}]", buffer.index)
                                     : buffer.kind == Buffer::output
                                         ? fmt::format("outputs[{}]", buffer.index)
                                     : buffer.kind == Buffer::constant ? "packed"
                                     : buffer.kind == Buffer::seed     ? "&context->seed"
                                                                       : "workspace";
            const Size start = buffer.kind == Buffer::constant ? Size(kept_.at(buffer.index)) : buffer.offset;
            texts.push_back(fmt::format("(void *)((char *){} + {})", base, sizes_(start + offset)));
        }
        return texts;
    }

    // An expression that notes why the shape does not work, and gives the status.
    static std::string fault(std::string_view status, std::string_view subject, std::string_view need = "",
                             std::string_view numbers = "0, 0") {
        return fmt::format("tw_note_fault(fault, {}, {}, {}, {})", status, c_string(subject), c_string(need),
                           numbers);
    }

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

    std::string shape_checks() {
        LongFunction function(
            "tw_check_sizes",
            {{"const int64_t *", "given"}, {"int64_t *", "extents"}, {"tw_fault *", "fault"}});
        std::set<std::string> tests;
        for (size_t rule = 0; rule < program_.unknowns.rules().size(); ++rule) {
            for (const Size condition : conditions_of(program_.unknowns.rules()[rule].holds)) {
                if (const std::string test = sizes_(condition); tests.insert(test).second) {
                    function.add("if (!{}) return {};", test, fault_in_rule(rule, condition));
                }
            }
        }
        for (const Call &call : program_.calls) {
            const std::string test = fmt::format("{}_output_shape({})", kernel_of(call),
                                                 with_shape(call, call.fields(), "extents"));
            if (call.problem->is_dynamic() && !call.depends_on_found(program_.unknowns) &&
                tests.insert(test).second) {
                function.add("if ((status = {}) != TW_OK) return {};", test,
                             fault("status", fmt::format("the step '{}' cannot take its input", call.name)));
            }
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
            function.add("*bytes += {};", packed_bytes(program_.calls[call]));
        }
        return function.text();
    }

    std::string pack_file() {
        LongFunction function("tw_pack_each", {{"const char *", "file"},
                                               {"char *", "packed"},
                                               {"char **", "next_packed"},
                                               {"const tw_context *", "context"}});
        for (const auto &[constant, offset] : kept_) {
            function.add("memcpy(packed + {}, file + {}, {});", offset, weights_.starts[constant],
                         program_.constants[constant].bytes().size());
        }
        for (size_t number = 0; number < program_.packings.size(); ++number) {
            const Call &call = program_.calls[program_.packings[number]];
            function.add("((uint64_t *)(packed + {}))[{}] = (uint64_t)(*next_packed - packed);",
                         starts_offset, number);
            std::vector<std::string> weights;
            weights.reserve(call.weights.size());
            for (const auto &[buffer, offset] : call.weights) {
                weights.push_back(fmt::format("(const void *)(file + {})",
                                              offset + weights_.starts[program_.buffers[buffer].index]));
            }
            function.add_checked(packing(call, weights, "*next_packed, context"));
            function.add("*next_packed += {};", packed_bytes(call));
        }
        Block block;
        block.add("char *next_packed = packed + {};", kept_end_);
        block.add("return tw_pack_each(file, packed, &next_packed, context);");
        return function.text() + block.after(
                                     "static tw_status tw_pack_file(const char *file, char *packed, const "
                                     "tw_context *context)");
    }

    // A function that gives `base` plus the greatest of the values.
    static std::string greatest(const std::string &name, const std::string &base,
                                const std::set<std::string> &values) {
        LongFunction function(name + "_raise", {{"const int64_t *", "given"}, {"int64_t *", "most"}});
        for (const std::string &value : values) {
            function.add("*most = tw_greater(*most, (int64_t){});", value);
        }
        Block block;
        block.add("int64_t most = 0;");
        block.add("{}_raise(given, &most);", name);
        block.add("return {} + most;", base);
        return function.text() + block.after(fmt::format("static int64_t {}(const int64_t *given)", name));
    }

    // A kernel is only called with fields that it takes.
    std::vector<SizeRange> field_ranges(const Call &call) const {
        const std::vector<ShapeField> fields = shape_fields(call.problem);
        std::vector<SizeRange> ranges;
        for (const Size value : call.fields()) {
            const auto taken = [&, least = fields[ranges.size()].least](Size end) {
                return lesser(greater(end, least), max_axis_extent);
            };
            const auto [least, most] = program_.unknowns.range(value);
            ranges.push_back({taken(least), taken(most)});
        }
        return ranges;
    }

    Size most_packed_bytes(const Call &call) const {
        const std::vector<SizeRange> ranges = field_ranges(call);
        SizeBounds bounds([&](Size field) { return ranges[field.formula()->operands[0]]; });
        Size bytes = 0;
        for (const Variant &variant :
             network_.kernels[network_.kernel_of_call[&call - program_.calls.data()]].variants) {
            bytes = greater(
                bytes, bounds.of(tilewright::packed_bytes(pipelines_of(call.problem, variant.passes))).most);
        }
        return round_up(bytes, network::buffer_alignment);
    }

    std::string tensor_bytes() {
        std::set<std::string> repacked;
        for (const Call &call : program_.calls) {
            if (call.packs_in_call()) {
                repacked.insert(call.depends_on_found(program_.unknowns) ? sizes_(most_packed_bytes(call))
                                                                         : packed_bytes(call));
            }
        }
        return greatest("tw_tensor_bytes", sizes_(program_.workspace_bytes), repacked);
    }

    std::string scratch_bytes() {
        std::set<std::string> bounds;
        for (size_t i = 0; i < program_.calls.size(); ++i) {
            for (const std::string &symbol : pipelines_[network_.kernel_of_call[i]]) {
                const Call &call = program_.calls[i];
                const bool is_open = call.depends_on_found(program_.unknowns);
                Sizes fields = is_open ? Sizes{} : call.fields();
                for (const auto &[least, most] : is_open ? field_ranges(call) : std::vector<SizeRange>{}) {
                    fields.insert(fields.end(), {least, most});
                }
                bounds.insert(fmt::format("{}{}_scratch((const int64_t[]){{{}0}})", symbol,
                                          is_open ? "_most" : "", sizes_.listed(fields)));
            }
        }
        return greatest("tw_scratch_bytes", "0", bounds);
    }

    // A packing's size depends on the CPU, so its start is noted as it is packed.
    static std::string packing_pointer(size_t number) {
        return fmt::format("(const char *)packed + ((const uint64_t *)((const char *)packed + {}))[{}]",
                           starts_offset, number);
    }

    std::string calls() {
        LongFunction function("tw_run_steps", {{"int64_t *", "given"},
                                               {"const void *const *", "inputs"},
                                               {"void *const *", "outputs"},
                                               {"const void *", "packed"},
                                               {"void *", "workspace"},
                                               {"const tw_context *", "context"}});
        const std::string repacked = fmt::format("(char *)workspace + {}", sizes_(program_.workspace_bytes));
        for (const Call &call : program_.calls) {
            const auto add_if_needed = [&](const std::string &text) {
                function.add("if ({}) {}", sizes_(call.is_needed), LongFunction::checked(text));
            };
            if (call.packs_in_call()) {
                add_if_needed(packing(call, pointers(call.weights), repacked + ", context"));
            }
            const auto arguments = call.call_arguments<std::string>(
                pointers(call.tensors), call.packing ? packing_pointer(*call.packing) : repacked, "NULL");
            const std::string rest = fmt::format("{}, context", fmt::join(arguments, ", "));
            add_if_needed(fmt::format("{}({})", kernel_of(call), with_shape(call, call.fields(), rest)));
            if (call.finds) {
                add_finding(function, *call.finds, arguments.back());
            }
        }
        return function.text();
    }

    // What follows from a found size is worked out, and checked, before any kernel uses it.
    void add_finding(LongFunction &function, int number, const std::string &pointer) {
        const network::Unknowns &unknowns = program_.unknowns;
        const network::Unknowns::Found &found = unknowns.found()[number];
        const std::string size = fmt::format("given[{}]", network::Unknowns::first_found + number);
        function.add("{} = *(const int64_t *){};", size, pointer);
        function.add("if ({0} < 0 || {0} > {1}) return {0} < 0 ? TW_BAD_SIZE : TW_TOO_LARGE;", size,
                     max_axis_extent);
        function.add("if ({} > {}) return {};", size, sizes_(found.most),
                     found.capacity ? "TW_NEEDS_MORE" : "TW_BAD_SIZE");
        function.add("{}(given);", SizeTable::function_of(number + 1));
        for (const auto &[holds, status] : unknowns.rules_of_found()) {
            if (unknowns.stage(holds) == number + 1) {
                function.add("if (!{}) return {};", sizes_(holds), status);
            }
        }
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

    std::string shape_reader() const {
        Block block;
        block.add("int64_t extents[{}];", most_streaming_axes);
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
        block.add("return tw_check_sizes(given, extents, fault);");
        return block.after(fmt::format(
            "static tw_status tw_read_shape(const {}_shape *shape, int64_t *given, tw_fault *fault)",
            network_.name));
    }

    // A plain rule that the shape breaks is a better answer than the first layer to notice.
    std::string check_shape() const {
        Block block;
        block.add("int64_t given[{}] = {{0}};", sizes_.entries() + 1);
        block.add("tw_fault noted, *fault = &noted;");
        block.add("const tw_status status = tw_read_shape(shape, given, fault);");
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
        return block.after(prototypes_.check_shape);
    }

    Block opening(std::string_view if_bad,
                  std::string_view read_shape = "tw_read_shape(shape, given, NULL)") const {
        return function_opening(sizes_.entries(), network_.is_dynamic() ? read_shape : "TW_OK", if_bad);
    }

    Block packing_opening(std::string_view if_bad) const {
        return opening(if_bad, "shape == NULL ? TW_OK : tw_read_shape(shape, given, NULL)");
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
        block.add("int64_t bytes = {};", kept_end_);
        block.add("tw_add_packed_bytes(&bytes);");
        block.add("return tw_addressable(bytes);");
        return block.after(prototypes_.packed_size);
    }

    std::string stamp() const {
        std::string recipes = fmt::format("{} {}", weights_.header, kept_end_);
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
        block.add("return tw_workspace_size(tw_tensor_bytes(given), tw_scratch_bytes(given), context);");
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
        block.add(
            "{}",
            LongFunction::checked(
                "tw_open_workspace(&opened, workspace, tw_tensor_bytes(given), tw_scratch_bytes(given), "
                "context)"));
        block.add(
            "status = tw_run_steps(given, all_inputs, all_outputs, packed, workspace, &opened.context);");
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
    std::span<const std::vector<std::string>> pipelines_;
    NetworkPrototypes prototypes_;
    SizeTable sizes_;
    std::map<int, int64_t> kept_;  // Where each constant that a call reads lies in the packed weights.
    int64_t kept_end_;
};

}  // namespace

std::string network_source(const PlannedNetwork &network, const network::WeightsFile &weights,
                           std::span<const std::vector<std::string>> pipelines) {
    return NetworkSource(network, weights, pipelines).text();
}

}  // namespace tilewright
