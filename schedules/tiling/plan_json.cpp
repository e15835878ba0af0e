#include "schedules/tiling/plan_json.h"

#include <nlohmann/json.hpp>

namespace tilewright {
namespace {

using Json = nlohmann::ordered_json;

Json to_json(const Patch &patch) {
    return {{"planes", patch.planes}, {"rows", patch.rows}, {"columns", patch.columns}};
}

}  // namespace

Json to_json(const Plan &plan) {
    Json json = {{"schedule", plan.schedule}, {"algorithm", word_for(plan.algorithm, algorithm_words)}};
    if (plan.algorithm == Algorithm::gather) {
        json["fold"] = to_json(plan.fold);
        json["folds_per_task"] = plan.folds_per_task;
        json["tile"] = {{"lanes", plan.tile.lanes}};
        return json;
    }
    json["fold_phases"] = plan.fold_phases;
    json["transform"] = to_json(plan.transform);
    json["channel_run"] = plan.channel_run;
    json["task"] = to_json(plan.task.patch);
    json["task"].update({{"n", plan.task.n}, {"sets", plan.task.sets}});
    json["panel"] = {{"m", plan.panel.m},
                     {"n", plan.panel.n},
                     {"source_k", plan.panel.source_k},
                     {"weight_k", plan.panel.weight_k},
                     {"order", word_for(plan.panel.order, order_words)}};
    json["block"] = {{"m", plan.block.m},
                     {"n", plan.block.n},
                     {"k", plan.block.k},
                     {"order", word_for(plan.block.order, order_words)}};
    json["tile"] = {{"m", plan.tile.m},
                    {"n", plan.tile.n},
                    {"lanes", plan.tile.lanes},
                    {"k_lanes", plan.tile.k_lanes},
                    {"channels", plan.tile.channels},
                    {"unroll_columns", plan.tile.unroll_columns},
                    {"unroll_rows", plan.tile.unroll_rows}};
    return json;
}

std::string to_json_text(const Plan &plan) {
    return to_json(plan).dump();
}

}  // namespace tilewright
