#include "schedules/tiling/io/machine_json.h"

#include <bit>

#include "problem/vocabulary.h"
#include "schedules/tiling/cost/profiles.h"
#include "support/json_reading.h"

namespace tilewright {
namespace {

constexpr int64_t kib = 1024;
constexpr int64_t gib = kib * kib * kib;

template <typename Kind>
struct Field {
    std::string_view name;
    int64_t Kind::*member;
    int64_t least;
    int64_t most;
};

constexpr auto cpu_fields = std::to_array<Field<CpuMachine>>({
    {"cores", &CpuMachine::cores, 1, most_cores},
    {"vector_bytes", &CpuMachine::vector_bytes, 4, 64},
    {"vector_registers", &CpuMachine::vector_registers, 4, 64},
    {"l1_bytes", &CpuMachine::l1_bytes, kib, gib},
    {"l2_bytes", &CpuMachine::l2_bytes, 4 * kib, gib},
    {"l3_bytes", &CpuMachine::l3_bytes, 4 * kib, 1024 * gib},
    {"l3_bytes_per_cycle", &CpuMachine::l3_bytes_per_cycle, 1, 1024},
    {"loads_per_cycle", &CpuMachine::loads_per_cycle, 1, 8},
    {"cold_weights", &CpuMachine::cold_weights, 0, 1},
    {"bf16_dot", &CpuMachine::bf16_dot, 0, 1},
    {"u8_dot", &CpuMachine::u8_dot, 0, 1},
    {"i8_dot", &CpuMachine::i8_dot, 0, 1},
});

constexpr auto ascend_fields = std::to_array<Field<AscendMachine>>({
    {"cores", &AscendMachine::cores, 1, most_cores},
    {"l1_bytes", &AscendMachine::l1_bytes, 4 * kib, gib},
    {"l0a_bytes", &AscendMachine::l0a_bytes, kib, gib},
    {"l0b_bytes", &AscendMachine::l0b_bytes, kib, gib},
    {"l0c_bytes", &AscendMachine::l0c_bytes, kib, gib},
    {"backprop_l0c_bytes", &AscendMachine::backprop_l0c_bytes, kib, gib},
    {"unified_buffer_bytes", &AscendMachine::unified_buffer_bytes, 32 * kib, gib},
    {"bias_table_bytes", &AscendMachine::bias_table_bytes, 64, gib},
    {"l2_working_bytes", &AscendMachine::l2_working_bytes, kib, 1024 * gib},
});

constexpr auto family_words = std::to_array<Spelling<AscendFamily>>({
    {"ascend910", AscendFamily::ascend910},
    {"ascend910b", AscendFamily::ascend910b},
    {"ascend910_93", AscendFamily::ascend910b},
    {"ascend950", AscendFamily::ascend950},
});

constexpr auto is_ascend_words = std::to_array<Spelling<bool>>({{"cpu", false}, {"ascend", true}});

std::string take_string(FieldReader &given, std::string_view key, const std::string &otherwise) {
    return printable(read_string(given.take(key).value_or(otherwise), key));
}

template <typename Kind, size_t Count>
void read_fields(FieldReader &given, const std::array<Field<Kind>, Count> &fields, Kind &machine) {
    for (const auto &[name, member, least, most] : fields) {
        if (const std::optional<Json> value = given.take(name)) {
            machine.*member = read_integer(*value, name, least, most);
        }
    }
    given.refuse_unknown();
}

template <typename Kind, size_t Count>
Json with_fields(Json json, const std::array<Field<Kind>, Count> &fields, const Kind &machine) {
    for (const Field<Kind> &field : fields) {
        json[std::string(field.name)] = machine.*field.member;
    }
    return json;
}

// The numbers that the file leaves out keep the values that they have in `costs`.
CostProfile read_costs(const Json &json, CostProfile costs) {
    if (!json.is_object()) {
        refuse("costs={}: must be an object", excerpt(json_text(json, -1)));
    }
    FieldReader given(json);
    for (const CostField &field : cost_fields()) {
        if (const std::optional<Json> value = given.take(field.name)) {
            costs.*field.member =
                read_number(*value, fmt::format("costs.{}", field.name), field.least(), CostField::most);
        }
    }
    given.refuse_unknown();
    return costs;
}

}  // namespace

Json to_json(const Machine &machine) {
    if (const auto *cpu = std::get_if<CpuMachine>(&machine)) {
        Json json = with_fields({{"version", machine_format_version}, {"kind", "cpu"}, {"name", cpu->name}},
                                cpu_fields, *cpu);
        if (cpu->costs) {
            for (const CostField &field : cost_fields()) {
                json["costs"][std::string(field.name)] = *cpu->costs.*field.member;
            }
        }
        return json;
    }
    const auto &chip = std::get<AscendMachine>(machine);
    return with_fields({{"version", machine_format_version},
                        {"kind", "ascend"},
                        {"name", chip.name},
                        {"family", word_for(chip.family, family_words)}},
                       ascend_fields, chip);
}

Machine parse_machine(std::string_view text, const CpuMachine &host) {
    const Json json = parse_object(text);
    check_version(json, machine_format_version);
    FieldReader given(json);
    given.take("version");
    if (!json.contains("kind")) {
        refuse(R"(the field 'kind' is missing: "cpu" or "ascend")");
    }
    const bool is_ascend = value_for(take_string(given, "kind", ""), is_ascend_words, "kind");
    const std::string name = take_string(given, "name", "custom");
    if (!is_ascend) {
        CpuMachine cpu = host;
        cpu.name = name;
        const Json costs = given.take("costs").value_or(Json());
        read_fields(given, cpu_fields, cpu);
        if (!std::has_single_bit(static_cast<uint64_t>(cpu.vector_bytes))) {
            refuse("vector_bytes={}: must be a power of two", cpu.vector_bytes);
        }
        if (!costs.is_null()) {
            cpu.costs = read_costs(costs, costs_of(cpu));
        }
        return cpu;
    }
    const AscendFamily family = value_for(take_string(given, "family", "ascend910b"), family_words, "family");
    AscendMachine chip = ascend_machine_named(word_for(family, family_words)).value_or(AscendMachine{});
    chip.name = name;
    read_fields(given, ascend_fields, chip);
    if (json.contains("l0c_bytes") && !json.contains("backprop_l0c_bytes")) {
        chip.backprop_l0c_bytes = chip.l0c_bytes;
    }
    chip.backprop_l0c_bytes = std::min(chip.backprop_l0c_bytes, chip.l0c_bytes);
    return chip;
}

}  // namespace tilewright
