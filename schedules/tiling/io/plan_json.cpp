#include "schedules/tiling/io/plan_json.h"

#include <algorithm>
#include <map>

#include "problem/text.h"
#include "problem/validate.h"
#include "support/json_reading.h"

namespace tilewright {
namespace {

// Calls `visit` with each field's name and its place in the plan.
template <typename Visit>
void for_each_field(Plan &plan, Visit visit) {
    const auto visit_patch = [&](const std::string &name, Patch &patch) {
        visit(name + ".planes", patch.planes);
        visit(name + ".rows", patch.rows);
        visit(name + ".columns", patch.columns);
    };
    visit("algorithm", plan.algorithm);
    if (plan.algorithm == Algorithm::pad) {
        visit_patch("fold", plan.pad_block);
        visit("folds_per_task", plan.blocks_per_task);
        visit("block.prefetch_result", plan.block.prefetch_result);
        visit("tile.lanes", plan.tile.lanes);
        return;
    }
    visit("fold_phases", plan.has_phases_in_n);
    visit("merge_rows", plan.merge_rows);
    visit_patch("transform", plan.transform);
    visit("channel_run", plan.channel_run);
    visit_patch("task", plan.task.patch);
    visit("task.n", plan.task.n);
    visit("task.sets", plan.task.sets);
    visit("task.parts", plan.task.parts);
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
    visit("tile.m", plan.tile.m);
    visit("tile.n", plan.tile.n);
    visit("tile.lanes", plan.tile.lanes);
    visit("tile.k_lanes", plan.tile.k_lanes);
    visit("tile.channels", plan.tile.channels);
    visit("tile.unroll_columns", plan.tile.unroll_columns);
    visit("tile.unroll_rows", plan.tile.unroll_rows);
}

Json written(int64_t size) {
    return size;
}
Json written(bool flag) {
    return flag;
}
Json written(Algorithm algorithm) {
    return word_for(algorithm, algorithm_words);
}
Json written(Order order) {
    return word_for(order, order_words);
}

void read(const Json &value, std::string_view name, int64_t &size) {
    size = read_integer(value, name, name.ends_with("_k") ? 0 : 1, max_flat_elements);
}

void read(const Json &value, std::string_view name, bool &flag) {
    if (!value.is_boolean()) {
        refuse("{}={}: must be true or false", name, excerpt(json_text(value, -1)));
    }
    flag = value.get<bool>();
}

void read(const Json &value, std::string_view name, Algorithm &algorithm) {
    algorithm = value_for(read_string(value, name), algorithm_words, name);
}

void read(const Json &value, std::string_view name, Order &order) {
    order = value_for(read_string(value, name), order_words, name);
}

StoredPlan read_stored_plan(const Json &json) {
    const std::string problem = read_string(field_of(json, "problem"), "problem");
    return {parse_unvalidated(problem), plan_from_json(field_of(json, "plan"))};
}

}  // namespace

Json to_json(const Plan &plan) {
    Json json = {{"schedule", plan.schedule}};
    Plan fields = plan;
    for_each_field(fields, [&](std::string name, const auto &field) {
        std::ranges::replace(name, '.', '/');
        json[Json::json_pointer('/' + name)] = written(field);
    });
    return json;
}

std::string to_json_text(const Plan &plan) {
    return json_text(to_json(plan), -1);
}

Plan plan_from_json(const Json &json) {
    std::map<std::string, Json> given;
    const Json flat = json.flatten();
    for (const auto &[pointer, value] : flat.items()) {
        std::string name = pointer.substr(pointer.empty() ? 0 : 1);
        std::ranges::replace(name, '/', '.');
        given[name] = value;
    }
    given.erase("schedule");
    if (given.contains("task.n")) {
        given.try_emplace("merge_rows", false);
        given.try_emplace("task.parts", 1);
        given.try_emplace("block.prefetch", false);
    }
    given.try_emplace("block.prefetch_result", false);

    Plan plan;
    std::vector<std::string> known;
    std::string missing;
    for_each_field(plan, [&](const std::string &name, auto &field) {
        known.push_back(name);
        if (const auto node = given.extract(name); !node.empty()) {
            read(node.mapped(), name, field);
        } else if (missing.empty()) {
            missing = name;
        }
    });
    if (!given.empty() && missing != "algorithm") {
        const std::string &name = given.begin()->first;
        refuse("unknown field '{}'; {}", excerpt(name),
               suggestion(name, std::vector<std::string_view>(known.begin(), known.end())));
    }
    if (!missing.empty()) {
        refuse("the plan's field '{}' is missing", missing);
    }
    return plan;
}

std::vector<StoredPlan> parse_plan_file(std::string_view text) {
    const Json json = parse_object(text);
    check_version(json, plan_format_version);
    if (!json.contains("problems")) {
        return {read_stored_plan(json)};
    }
    std::vector<StoredPlan> plans;
    for (const Json &entry : json["problems"]) {
        plans.push_back(refusing_at(fmt::format("problem {}", plans.size() + 1),
                                    [&] { return read_stored_plan(entry); }));
    }
    return plans;
}

}  // namespace tilewright
