#include "compiler/emit/network_calls.h"

#include "compiler/emit/header_parts.h"
#include "network/route.h"

namespace tilewright {

using network::Address;
using network::Buffer;
using network::Call;

CallWriter::CallWriter(const PlannedNetwork &network, std::span<const std::vector<std::string>> pipelines)
    : network(network),
      program(network.program),
      sizes(program.unknowns),
      kept_end(starts_offset +
               round_up(std::ssize(program.packings) * int64_t{sizeof(uint64_t)}, network::buffer_alignment)),
      pipelines_(pipelines) {
    for (size_t number = 0; number < program.call_count(); ++number) {
        const Call &call = program.call(number);
        keep_constants(call.tensors);
        if (call.packs_in_call()) {
            keep_constants(call.weights);
        }
    }
    for (const network::Route *route : program.routes()) {
        for (const network::Span &span : route->spans) {
            keep_constants(span.held);
        }
    }
}

void CallWriter::keep_constants(const std::vector<Address> &addresses) {
    for (const Address &address : addresses) {
        const Buffer &buffer = program.buffers[address.buffer];
        if (buffer.kind == Buffer::constant && kept.emplace(buffer.index, kept_end).second) {
            kept_end += round_up(buffer.bytes, network::buffer_alignment);
        }
    }
}

std::vector<LongFunction::Parameter> CallWriter::run_parameters() {
    return {{"int64_t *", "given"},           {"const void *const *", "inputs"}, {"void *const *", "outputs"},
            {"const void *", "packed"},       {"void *", "workspace"},           {"void *", "repacked"},
            {"const tw_context *", "context"}};
}

size_t CallWriter::kernel_number(const Call &call) const {
    const std::span<const Call> whole = program.calls;
    const bool is_whole =
        !std::less()(&call, whole.data()) && std::less()(&call, whole.data() + whole.size());
    return network
        .kernel_of_call[is_whole ? &call - whole.data() : whole.size() + (&call - program.band_calls.data())];
}

// The first argument of a kernel's functions, if it takes a shape, and then `rest`.
std::string CallWriter::with_shape(const Call &call, const Sizes &fields, std::string_view rest,
                                   Formulas &own) const {
    if (!call.problem->is_dynamic()) {
        return std::string(rest);
    }
    return fmt::format("&(const {}_shape){{{}}}{}{}", kernel_of(call), own.listed(fields),
                       rest.empty() ? "" : ", ", rest);
}

namespace {

// Weights that are packed ahead serve every size, so they are packed for the typical ones.
Sizes fields_for_packing(const Call &call) {
    Sizes typical;
    std::ranges::transform(shape_fields(call.problem), std::back_inserter(typical), &ShapeField::value);
    return call.packing ? typical : call.fields();
}

}  // namespace

std::string CallWriter::packed_bytes(const Call &call, Formulas &own) const {
    return fmt::format("tw_packed_bytes_of_{}({})", kernel_of(call),
                       with_shape(call, fields_for_packing(call), "", own));
}

std::string CallWriter::packing(const Call &call, std::vector<std::string> weights, std::string_view rest,
                                Formulas &own) const {
    if (call.problem->weights()[1].is_absent()) {
        weights.insert(weights.begin() + 1, "NULL");
    }
    const std::string arguments = fmt::format("{}, {}", fmt::join(weights, ", "), rest);
    return fmt::format("{}_pack({})", kernel_of(call),
                       with_shape(call, fields_for_packing(call), arguments, own));
}

std::string CallWriter::pointer(const Address &address, Formulas &own) {
    const Buffer &buffer = program.buffers[address.buffer];
    const auto within = [&](const std::string &base, const std::string &start = "0") {
        return fmt::format("(void *)((char *){} + {} + {})", base, start, own(address.offset));
    };
    switch (buffer.kind) {
    case Buffer::input: return within(fmt::format("inputs[{}]", buffer.index));
    case Buffer::output: return within(fmt::format("outputs[{}]", buffer.index));
    case Buffer::constant: return within("packed", std::to_string(kept.at(buffer.index)));
    case Buffer::seed: return within("&context->seed");
    case Buffer::port: return within(fmt::format("ports[{}]", buffer.index));
    case Buffer::band: return within("own", own(buffer.offset));
    case Buffer::workspace: break;
    }
    return within("workspace", sizes(buffer.offset));
}

std::vector<std::string> CallWriter::pointers(const std::vector<Address> &addresses, Formulas &own) {
    std::vector<std::string> texts;
    texts.reserve(addresses.size());
    for (const Address &address : addresses) {
        texts.push_back(pointer(address, own));
    }
    return texts;
}

std::string CallWriter::held_pointers(const std::vector<Address> &addresses) {
    std::vector<std::string> texts = pointers(addresses, sizes);
    texts.emplace_back("NULL");
    return fmt::to_string(fmt::join(texts, ", "));
}

std::vector<std::string> CallWriter::run(const Call &call, Formulas &own) {
    std::vector<std::string> statements;
    const auto add_if_needed = [&](const std::string &text) {
        statements.push_back(fmt::format("if ({}) {}", own(call.is_needed), LongFunction::checked(text)));
    };
    if (call.packs_in_call()) {
        add_if_needed(packing(call, pointers(call.weights, own), "repacked, context", own));
    }
    // A packing's size depends on the CPU, so its start is noted as it is packed.
    const std::string packed =
        call.packing
            ? fmt::format("(const char *)packed + ((const uint64_t *)((const char *)packed + {}))[{}]",
                          starts_offset, *call.packing)
            : "repacked";
    const auto arguments = call.call_arguments<std::string>(pointers(call.tensors, own), packed, "NULL");
    const std::string rest = fmt::format("{}, context", fmt::join(arguments, ", "));
    add_if_needed(fmt::format("{}({})", kernel_of(call), with_shape(call, call.fields(), rest, own)));
    if (call.finds) {
        add_finding(statements, *call.finds, arguments.back());
    }
    return statements;
}

// What follows from a found size is worked out, and checked, before any kernel uses it.
void CallWriter::add_finding(std::vector<std::string> &statements, int number, const std::string &pointer) {
    const network::Unknowns &unknowns = program.unknowns;
    const network::Unknowns::Found &found = unknowns.found()[number];
    const std::string size = fmt::format("given[{}]", network::Unknowns::first_found + number);
    statements.insert(statements.end(),
                      {fmt::format("{} = *(const int64_t *){};", size, pointer),
                       fmt::format("if ({0} < 0 || {0} > {1}) return {0} < 0 ? TW_BAD_SIZE : TW_TOO_LARGE;",
                                   size, max_axis_extent),
                       fmt::format("if ({} > {}) return {};", size, sizes(found.most),
                                   found.capacity ? "TW_NEEDS_MORE" : "TW_BAD_SIZE"),
                       SizeTable::function_of(number + 1) + "(given);"});
    for (const auto &[holds, status] : unknowns.rules_of_found()) {
        if (unknowns.stage(holds) == number + 1) {
            statements.push_back(fmt::format("if (!{}) return {};", sizes(holds), status));
        }
    }
}

std::string CallWriter::shape_test(const Call &call, Formulas &own) const {
    return call.problem->is_dynamic() ? fmt::format("{}_output_shape({})", kernel_of(call),
                                                    with_shape(call, call.fields(), "extents", own))
                                      : "TW_OK";
}

std::string CallWriter::fault(std::string_view status, std::string_view subject, std::string_view need,
                              std::string_view numbers) {
    return fmt::format("tw_note_fault(fault, {}, {}, {}, {})", status, c_string(subject), c_string(need),
                       numbers);
}

void CallWriter::add_shape_tests(LongFunction &function, std::span<const Call> calls) {
    std::set<std::string> tests = {"TW_OK"};
    for (const Call &call : calls) {
        if (const std::string test =
                call.depends_on_found(program.unknowns) ? "TW_OK" : shape_test(call, sizes);
            tests.insert(test).second) {
            function.add("if ((status = {}) != TW_OK) return {};", test,
                         fault("status", fmt::format("the step '{}' cannot take its input", call.name)));
        }
    }
}

// A kernel is only called with fields that it takes.
std::vector<SizeRange> CallWriter::field_ranges(const Call &call, bool is_of_stage) const {
    SizeBounds of_any_band([&](Size field) {
        return SizeRange{
            field.formula()->operands[0] < program.unknowns.count() ? field : Size(field.least()), field};
    });
    const std::vector<ShapeField> fields = shape_fields(call.problem);
    std::vector<SizeRange> ranges;
    for (const Size value : call.fields()) {
        const auto taken = [&, least = fields[ranges.size()].least](Size end) {
            return lesser(greater(end, least), max_axis_extent);
        };
        const auto [least, most] = is_of_stage ? of_any_band.of(value) : program.unknowns.range(value);
        ranges.push_back({taken(least), taken(most)});
    }
    return ranges;
}

Size CallWriter::most_packed_bytes(const Call &call, const std::vector<SizeRange> &ranges) const {
    SizeBounds bounds([&](Size field) { return ranges[field.formula()->operands[0]]; });
    Size bytes = 0;
    for (const Variant &variant : network.kernels[kernel_number(call)].variants) {
        bytes = greater(bytes,
                        bounds.of(tilewright::packed_bytes(pipelines_of(call.problem, variant.passes))).most);
    }
    return round_up(bytes, network::buffer_alignment);
}

std::set<std::string> CallWriter::needs(std::span<const Call> calls, Formulas &own, bool are_of_stage) {
    std::set<std::string> statements;
    const auto raise = [&](std::string_view field, const std::string &value) {
        statements.insert(fmt::format("needs->{0} = tw_greater(needs->{0}, (int64_t){1});", field, value));
    };
    for (const Call &call : calls) {
        const bool is_open = are_of_stage || call.depends_on_found(program.unknowns);
        const std::vector<SizeRange> ranges =
            is_open ? field_ranges(call, are_of_stage) : std::vector<SizeRange>{};
        if (call.packs_in_call()) {
            raise("repacked", is_open ? own(most_packed_bytes(call, ranges)) : packed_bytes(call, own));
        }
        Sizes fields = is_open ? Sizes{} : call.fields();
        for (const auto &[least, most] : ranges) {
            fields.insert(fields.end(), {least, most});
        }
        for (const std::string &symbol : pipelines_[kernel_number(call)]) {
            raise("scratch", fmt::format("{}{}_scratch((const int64_t[]){{{}0}})", symbol,
                                         is_open ? "_most" : "", own.listed(fields)));
        }
    }
    return statements;
}

double ProgressWriter::time_of(const Call &call) {
    constexpr double flops_for_an_element = 16;
    double time = call.problem->flops();
    for (const Operand &operand : typical(call.problem)->operands()) {
        time += flops_for_an_element * static_cast<double>(product_of(operand.shape));
    }
    return time;
}

double ProgressWriter::advance(double time) {
    constexpr double nearly_all = 0.999;
    done_ += time;
    return total_ > 0 ? std::min(done_ / total_, nearly_all) : 0;
}

void ProgressWriter::add_report(LongFunction &function, double time) {
    constexpr double least_step = 1.0 / 256;
    if (const double share = advance(time); share - reported_ >= least_step) {
        function.add_checked(fmt::format("tw_report(context, {:.4f})", reported_ = share));
    }
}

}  // namespace tilewright
