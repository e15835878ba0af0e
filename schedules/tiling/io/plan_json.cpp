#include "schedules/tiling/io/plan_json.h"

#include <algorithm>
#include <map>

#include "problem/text.h"
#include "problem/validate.h"
#include "problem/vocabulary.h"
#include "schedules/tiling/io/definition_plans.h"
#include "support/json_reading.h"

namespace tilewright {
namespace {

// In a file, one word gives both the algorithm and the arithmetic of a product.
using Method = std::pair<Algorithm, Arithmetic>;
constexpr auto method_words = std::to_array<Spelling<std::optional<Method>>>({
    {"direct", Method{Algorithm::direct, f32_multiply_add}},
    {"depthwise", Method{Algorithm::depthwise, f32_multiply_add}},
    {"winograd", Method{Algorithm::winograd, f32_multiply_add}},
    {"dot", Method{Algorithm::direct, bf16_dot_product}},
    {"gather", std::nullopt},
    {"sweep", std::nullopt},
    {"reduce", std::nullopt},
});

// A file may leave these out, and they then keep their defaults.
constexpr auto optional_fields = std::to_array<std::string_view>(
    {"merge_rows", "task.parts", "block.prefetch", "block.prefetch_result", "block.prefetch_tensors"});

// A file gives a convolution and a weight gradient the same fields.
struct ProductFields {
    ConvolutionPlan plan;
    int64_t parts = 1;
};

ProductFields fields_of(const ConvolutionPlan &plan) {
    return {plan};
}
ProductFields fields_of(const WeightGradientPlan &plan) {
    return {as_convolution(plan), plan.task.parts};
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

Json written(int64_t size) {
    return size;
}
Json written(bool flag) {
    return flag;
}
Json written(Order order) {
    return word_for(order, order_words);
}
Json written(Lanes lanes) {
    return word_for(lanes, lanes_words);
}

void read(const Json &value, std::string_view name, int64_t &size) {
    size =
        read_integer(value, name, name.ends_with("_k") || name.ends_with("loop") ? 0 : 1, max_flat_elements);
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

// The values of a plan's object, by their dotted names.
using GivenFields = std::map<std::string, Json>;

GivenFields flattened(const Json &json) {
    GivenFields fields;
    const Json flat = json.flatten();
    for (const auto &[pointer, value] : flat.items()) {
        std::string name = pointer.substr(pointer.empty() ? 0 : 1);
        std::ranges::replace(name, '/', '.');
        fields[name] = value;
    }
    return fields;
}

template <typename Fields>
Fields read_fields(GivenFields given) {
    Fields fields;
    std::vector<std::string> known = {"algorithm"};
    std::string missing;
    for_each_field(fields, [&](const std::string &name, auto &field) {
        known.push_back(name);
        if (const auto node = given.extract(name); !node.empty()) {
            read(node.mapped(), name, field);
        } else if (missing.empty() && std::ranges::count(optional_fields, name) == 0) {
            missing = name;
        }
    });
    if (!given.empty()) {
        const std::string &name = given.begin()->first;
        refuse("unknown field '{}'; {}", excerpt(name),
               suggestion(name, std::vector<std::string_view>(known.begin(), known.end())));
    }
    if (!missing.empty()) {
        refuse("the plan's field '{}' is missing", missing);
    }
    return fields;
}

// Moves the fields of the `tactics` object out of the others.
GivenFields take_tactics(GivenFields &given) {
    const auto is_tactic = [](const auto &field) { return field.first.starts_with("tactics."); };
    GivenFields tactics;
    std::ranges::copy_if(given, std::inserter(tactics, tactics.end()), is_tactic);
    std::erase_if(given, is_tactic);
    return tactics;
}

// A file gives either all of a plan's tactics, or none.
template <typename AnyPlan>
AnyPlan with_given_tactics(AnyPlan plan, const GivenFields &tactics) {
    if (!tactics.empty()) {
        plan.tactics = read_fields<typename AnyPlan::Tactics>(tactics);
    }
    return plan;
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
    const auto write = [&](const auto &kind) {
        if constexpr (std::same_as<decltype(kind), const DefinitionPlan &>) {
            json["definition"] = definition_to_json(kind);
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
    const GivenFields others = flattened(to_json(from));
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
        return definition_from_json(json["definition"]);
    }
    GivenFields given = flattened(json);
    given.erase("schedule");
    const auto algorithm = given.extract("algorithm");
    if (algorithm.empty()) {
        refuse("the plan's field 'algorithm' is missing");
    }
    const std::string word = lowercase(read_string(algorithm.mapped(), "algorithm"));
    const std::optional<Method> method = value_for(word, method_words, "algorithm");
    if (!method) {
        return word == "sweep"    ? Plan(read_fields<SweepPlan>(given))
               : word == "reduce" ? Plan(read_fields<ReducePlan>(given))
                                  : Plan(read_fields<PadPlan>(given));
    }
    const GivenFields tactics = take_tactics(given);
    ProductFields fields = read_fields<ProductFields>(given);
    std::tie(fields.plan.algorithm, fields.plan.arithmetic) = *method;
    return refusing_at("the plan is invalid", [&]() -> Plan {
        if (problem.is_weight_gradient()) {
            return with_given_tactics(as_weight_gradient(fields.plan, fields.parts), tactics);
        }
        if (fields.parts != 1) {
            refuse("task.parts={}: must be 1, except in a weight gradient", fields.parts);
        }
        return with_given_tactics(fields.plan, tactics);
    });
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
