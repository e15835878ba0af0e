#include "schedules/tiling/io/plan_json.h"

#include <algorithm>
#include <map>

#include "problem/text.h"
#include "problem/validate.h"
#include "problem/vocabulary.h"
#include "schedules/tiling/io/product_fields.h"
#include "support/json_reading.h"

namespace tilewright {
namespace {

// These are in the order of the alternatives of a `DefinitionPlan`'s loops.
constexpr auto loops_words =
    std::to_array<Spelling<size_t>>({{"naive", 0}, {"plain", 1}, {"plain_pad", 2}, {"autoscheduled", 3}});

// A file may leave these out, and they then keep their defaults.
constexpr auto optional_fields = std::to_array<std::string_view>(
    {"merge_rows", "task.parts", "block.prefetch", "block.prefetch_result", "block.prefetch_tensors"});

ProductFields fields_of(const ConvolutionPlan &plan) {
    return {plan};
}
template <typename OtherPlan>
OtherPlan fields_of(const OtherPlan &plan) {
    return plan;
}

// Each of these calls `visit` with every field's name in a file, and a reference to its value.
template <typename Visit>
void for_each_field(const std::string &name, Patch &patch, Visit visit) {
    visit(name + ".planes", patch.planes);
    visit(name + ".rows", patch.rows);
    visit(name + ".columns", patch.columns);
}

template <typename Visit>
void for_each_field(PadPlan &plan, Visit visit) {
    for_each_field("fold", plan.block, visit);
    visit("folds_per_task", plan.blocks_per_task);
    visit("block.prefetch_result", plan.prefetch_result);
    visit("tile.lanes", plan.lanes);
}

template <typename Visit>
void for_each_field(AttentionPlan &plan, Visit visit) {
    visit("task.tiles", plan.task_tiles);
    visit("block.keys", plan.block_keys);
    visit("tile.queries", plan.tile.queries);
    visit("tile.keys", plan.tile.keys);
    visit("tile.channels", plan.tile.channels);
    visit("tile.lanes", plan.tile.lanes);
}

template <typename Visit>
void for_each_field(SequentialPlan & /*plan*/, Visit /*visit*/) {}

template <typename Visit>
void for_each_field(SweepPlan &plan, Visit visit) {
    visit("vector_loop", plan.vector_loop);
    visit("lanes", plan.lanes);
    visit("transposed_loop", plan.transposed_loop);
    visit("task.loop", plan.task.loop);
    visit("task.steps", plan.task.steps);
}

template <typename Visit>
void for_each_field(ReducePlan &plan, Visit visit) {
    visit("lanes_hold", plan.lanes_hold);
    visit("lanes", plan.lanes);
    visit("block", plan.block);
    visit("task.loop", plan.task.loop);
    visit("task.steps", plan.task.steps);
    visit("has_parts", plan.has_parts);
    visit("part_steps", plan.part_steps);
}

template <typename Visit>
void for_each_field(InterpolationPlan &plan, Visit visit) {
    visit("positions", plan.positions);
    visit("rows", plan.rows);
    visit("table_lanes", plan.table_lanes);
    visit("gathers", plan.gathers);
    visit("lanes", plan.lanes);
    visit("task.loop", plan.task.loop);
    visit("task.steps", plan.task.steps);
}

template <typename Visit>
void for_each_field(RecurrentPlan &plan, Visit visit) {
    visit("lanes", plan.lanes);
    visit("tile.units", plan.tile.units);
    visit("tile.sequences", plan.tile.sequences);
    visit("tile.k_lanes", plan.tile.k_lanes);
}

template <typename Visit>
void for_each_field(ProductFields &fields, Visit visit) {
    ConvolutionPlan &plan = fields.plan;
    visit("fold_phases", plan.has_phases_in_n);
    visit("merge_rows", plan.merge_rows);
    for_each_field("transform", plan.transform, visit);
    visit("channel_run", plan.channel_run);
    for_each_field("task", plan.task.patch, visit);
    visit("task.n", plan.task.n);
    visit("task.sets", plan.task.sets);
    visit("task.parts", fields.parts);
    visit("panel.m", plan.panel.m);
    visit("panel.n", plan.panel.n);
    visit("panel.source_k", plan.panel.source_k);
    visit("panel.weight_k", plan.panel.weight_k);
    visit("panel.order", plan.panel.order);
    visit("block.m", plan.block.m);
    visit("block.n", plan.block.n);
    visit("block.k", plan.block.k);
    visit("block.order", plan.block.order);
    visit("block.prefetch", plan.block.prefetch);
    visit("block.prefetch_result", plan.block.prefetch_result);
    visit("block.prefetch_tensors", plan.block.prefetch_tensors);
    visit("tile.m", plan.tile.m);
    visit("tile.n", plan.tile.n);
    visit("tile.lanes", plan.tile.lanes);
    visit("tile.k_lanes", plan.tile.k_lanes);
    visit("tile.channels", plan.tile.channels);
    visit("tile.unroll_columns", plan.tile.unroll_columns);
    visit("tile.unroll_rows", plan.tile.unroll_rows);
}

template <typename Visit>
void for_each_field(ConvolutionPlan::Tactics &tactics, Visit visit) {
    visit("tactics.skip_padded_rows", tactics.skip_padded_rows);
    visit("tactics.skip_padded_columns", tactics.skip_padded_columns);
    visit("tactics.unroll_across_rows", tactics.unroll_across_rows);
    visit("tactics.transpose_source", tactics.transpose_source);
    visit("tactics.transpose_result", tactics.transpose_result);
    visit("tactics.transform_two_vectors", tactics.transform_two_vectors);
}

template <typename Visit>
void for_each_field(WeightGradientPlan::Tactics &tactics, Visit visit) {
    visit("tactics.transpose_source", tactics.transpose_source);
    visit("tactics.transform_two_vectors", tactics.transform_two_vectors);
    visit("tactics.keep_tiles_in_runs", tactics.keep_tiles_in_runs);
}

template <typename Visit>
void for_each_field(NaivePlan & /*plan*/, Visit /*visit*/) {}

template <typename Visit>
void for_each_field(PlainPlan &plan, Visit visit) {
    visit("definition.task", plan.task);
    visit("definition.panel", plan.panel);
    visit("definition.block", plan.block);
    visit("definition.order", plan.order);
    visit("definition.tile", plan.tile);
    visit("definition.lane_axis", plan.lane_axis);
    visit("definition.lanes", plan.lanes);
    visit("definition.block_k", plan.block_k);
    visit("definition.weight_k", plan.weight_k);
    visit("definition.source_k", plan.source_k);
    visit("definition.source_staging", plan.source_staging);
    visit("definition.weight_staging", plan.weight_staging);
    visit("definition.source_is_planar", plan.source_is_planar);
    visit("definition.unrolled_terms", plan.unrolled_terms);
}

template <typename Visit>
void for_each_field(PlainPadPlan &plan, Visit visit) {
    visit("definition.rows_per_task", plan.rows_per_task);
    visit("definition.lanes", plan.lanes);
}

template <typename Visit>
void for_each_field(AutoschedulerPlan &plan, Visit visit) {
    visit("definition.name", plan.name);
    visit("definition.cores", plan.cores);
}

Json written(const auto &value) {
    return value;
}
Json written(Staging staging) {
    return word_for(staging, staging_words);
}
Json written(Order order) {
    return word_for(order, order_words);
}
Json written(Lanes lanes) {
    return word_for(lanes, lanes_words);
}

void read(const Json &value, std::string_view name, int64_t &size) {
    if (name.starts_with("definition.")) {
        size = read_integer(value, name, 0, max_axis_extent);
    } else {
        size = read_integer(value, name, name.ends_with("_k") || name.ends_with("loop") ? 0 : 1,
                            max_flat_elements);
    }
}

void read(const Json &value, std::string_view name, Shape &box) {
    for (const Json &side : value) {
        box.push_back(read_integer(side, name, 1, max_axis_extent));
    }
}

void read(const Json &value, std::string_view name, bool &flag) {
    if (!value.is_boolean()) {
        refuse("{}={}: must be true or false", name, excerpt(json_text(value, -1)));
    }
    flag = value.get<bool>();
}

void read(const Json &value, std::string_view name, Order &order) {
    order = value_for(read_string(value, name), order_words, name);
}

void read(const Json &value, std::string_view name, Lanes &lanes) {
    lanes = value_for(read_string(value, name), lanes_words, name);
}

void read(const Json &value, std::string_view name, Staging &staging) {
    staging = value_for(read_string(value, name), staging_words, name);
}

// Gives the values within nested objects, by their dotted names.
std::map<std::string, Json> flattened(const Json &object, const std::string &prefix = "") {
    std::map<std::string, Json> fields;
    for (const auto &[key, value] : object.items()) {
        if (value.is_object() && !value.empty()) {
            fields.merge(flattened(value, prefix + key + '.'));
        } else {
            fields[prefix + key] = value;
        }
    }
    return fields;
}

// Takes all that is left. A misspelt field is also a missing one, and its name is the better clue.
template <typename Fields>
Fields read_fields(FieldReader &given) {
    Fields fields;
    std::string missing;
    for_each_field(fields, [&](const std::string &name, auto &field) {
        if (const std::optional<Json> value = given.take(name)) {
            read(*value, name, field);
        } else if (missing.empty() && std::ranges::count(optional_fields, name) == 0) {
            missing = name;
        }
    });
    given.refuse_unknown();
    if (!missing.empty()) {
        refuse("the plan's field '{}' is missing", missing);
    }
    return fields;
}

std::string take_word(FieldReader &given, std::string_view name) {
    const std::optional<Json> word = given.take(name);
    if (!word) {
        refuse("the plan's field '{}' is missing", name);
    }
    return read_string(*word, name);
}

// A file gives either all of a plan's tactics, or none.
template <typename AnyPlan>
AnyPlan with_given_tactics(AnyPlan plan, const Json &tactics) {
    if (!tactics.empty()) {
        FieldReader given(tactics);
        plan.tactics = read_fields<typename AnyPlan::Tactics>(given);
    }
    return plan;
}

template <typename PlanKind>
Plan read_kind(FieldReader &given, const Json & /*plan*/, const Problem & /*problem*/) {
    return read_fields<PlanKind>(given);
}

// Only a quantised product has a field for its arithmetic. Any other's follows from its algorithm's word.
template <Algorithm TheAlgorithm, const Arithmetic &Usual = f32_multiply_add>
Plan read_product(FieldReader &given, const Json &plan, const Problem &problem) {
    Json tactics = Json::object();
    for (const auto &[name, value] : flattened(plan)) {
        if (name.starts_with("tactics.")) {
            tactics[name] = value;
            given.take(name);
        }
    }
    const std::optional<Json> exact = Usual.flushes() ? std::nullopt : given.take("arithmetic");
    ProductFields fields = read_fields<ProductFields>(given);
    fields.plan.algorithm = TheAlgorithm;
    fields.plan.arithmetic =
        exact ? value_for(read_string(*exact, "arithmetic"), exact_arithmetic_words, "arithmetic") : Usual;
    return refusing_at("the plan is invalid", [&]() -> Plan {
        if (problem->is_weight_gradient()) {
            return with_given_tactics(weight_gradient_in(fields), tactics);
        }
        if (fields.parts != 1) {
            refuse("task.parts={}: must be 1, except in a weight gradient", fields.parts);
        }
        return with_given_tactics(fields.plan, tactics);
    });
}

constexpr auto algorithm_readers = std::to_array<Spelling<decltype(&read_kind<PadPlan>)>>({
    {"direct", read_product<Algorithm::direct>},
    {"depthwise", read_product<Algorithm::depthwise>},
    {"winograd", read_product<Algorithm::winograd>},
    {"dot", read_product<Algorithm::direct, bf16_dot_product>},
    {PadPlan::word, read_kind<PadPlan>},
    {AttentionPlan::word, read_kind<AttentionPlan>},
    {SweepPlan::word, read_kind<SweepPlan>},
    {InterpolationPlan::word, read_kind<InterpolationPlan>},
    {RecurrentPlan::word, read_kind<RecurrentPlan>},
    {ReducePlan::word, read_kind<ReducePlan>},
    {SequentialPlan::word, read_kind<SequentialPlan>},
});

DefinitionPlan read_definition(const Json &json) {
    FieldReader given(flattened(json, "definition."));
    switch (value_for(take_word(given, "definition.loops"), loops_words, "loops")) {
    case 0: return {read_fields<NaivePlan>(given)};
    case 1: return {read_fields<PlainPlan>(given)};
    case 2: return {read_fields<PlainPadPlan>(given)};
    default: refuse("a file cannot name an autoscheduler; give its name to --schedule");
    }
}

template <typename Fields>
void write_fields(Fields fields, Json &json) {
    for_each_field(fields, [&](std::string name, const auto &field) {
        std::ranges::replace(name, '.', '/');
        json[Json::json_pointer('/' + name)] = written(field);
    });
}

StoredPlan read_stored_plan(const Json &json) {
    const Problem problem = parse_unvalidated(read_string(field_of(json, "problem"), "problem"));
    return {problem, plan_from_json(field_of(json, "plan"), problem)};
}

}  // namespace

Json to_json(const Plan &plan) {
    Json json = {{"schedule", plan.schedule}, {"algorithm", plan.algorithm_name()}};
    if (const auto *product = std::get_if<ConvolutionPlan>(&plan);
        product != nullptr && product->arithmetic.is_exact()) {
        json["arithmetic"] = word_for(product->arithmetic, exact_arithmetic_words);
    }
    const auto write = [&](const auto &kind) {
        if constexpr (std::same_as<decltype(kind), const DefinitionPlan &>) {
            json["definition"]["loops"] = word_for(kind.loops.index(), loops_words);
            std::visit([&](const auto &loops) { write_fields(loops, json); }, kind.loops);
        } else {
            write_fields(fields_of(kind), json);
        }
        if constexpr (requires { kind.tactics; }) {
            if (kind.tactics) {
                write_fields(*kind.tactics, json);
            }
        }
    };
    std::visit(write, plan);
    return json;
}

std::string to_json_text(const Plan &plan) {
    return json_text(to_json(plan), -1);
}

std::vector<std::string> differences(const Plan &plan, const Plan &from) {
    const auto others = flattened(to_json(from));
    std::vector<std::string> found;
    for (const auto &[name, value] : flattened(to_json(plan))) {
        if (const auto other = others.find(name);
            name != "schedule" && (other == others.end() || other->second != value)) {
            found.push_back(name + '=' + (value.is_string() ? value.get<std::string>() : value.dump()));
        }
    }
    return found;
}

Plan plan_from_json(const Json &json, const Problem &problem) {
    if (json.contains("definition")) {
        return read_definition(json["definition"]);
    }
    FieldReader given(flattened(json));
    given.take("schedule");
    return value_for(lowercase(take_word(given, "algorithm")), algorithm_readers, "algorithm")(given, json,
                                                                                               problem);
}

std::vector<StoredPlan> parse_plan_file(std::string_view text) {
    const Json json = parse_object(text);
    check_version(json, plan_format_version);
    if (!json.contains("problems")) {
        return {read_stored_plan(json)};
    }
    std::vector<StoredPlan> plans;
    for (const Json &entry : json["problems"]) {
        plans.push_back(refusing_at(fmt::format("problem {}", plans.size() + 1), [&] {
            StoredPlan stored = read_stored_plan(entry);
            stored.name = read_string(entry.value("name", Json("")), "name");
            return stored;
        }));
    }
    return plans;
}

}  // namespace tilewright
