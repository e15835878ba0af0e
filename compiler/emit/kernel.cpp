#include "compiler/emit/kernel.h"

#include "compiler/emit/halide_objects.h"
#include "problem/text.h"
#include "runtime/isa.h"
#include "schedules/tiling/cpu/passes.h"
#include "schedules/tiling/io/plan_json.h"
#include "support/digest.h"

namespace tilewright {

Target Variant::needed_target() const {
    const auto *convolution = std::get_if<ConvolutionPlan>(&plan);
    const bool uses_dot_products = convolution != nullptr && convolution->arithmetic == bf16_dot_product;
    return target.isa == Isa::zen4 && !uses_dot_products ? Target{Isa::avx512, target.is_host} : target;
}

std::string Variant::recipe(const Problem &problem) const {
    std::string plans;
    for (Plan unnamed : passes) {
        unnamed.schedule.clear();
        plans += to_json_text(unnamed);
    }
    return fmt::format("{}\n{}\n{}\n", to_text(problem), plans, halide_target_name(needed_target()));
}

std::string Variant::compute_symbol(const Problem &problem, size_t pass) const {
    return fmt::format("tw_compute_{}_{}", digest_of(recipe(problem)), pass);
}

std::string Variant::pack_symbol(const Problem &problem, size_t pass) const {
    return fmt::format("tw_pack_{}_{}", digest_of(recipe(problem)), pass);
}

std::string Variant::guard_symbol(const Problem &problem) const {
    return "tw_guard_" + digest_of(recipe(problem));
}

std::string Variant::bias_symbol(const Problem &problem) const {
    return "tw_bias_" + digest_of(recipe(problem));
}

Kernel::Kernel(std::string name, Problem problem, std::vector<Variant> variants)
    : name(std::move(name)), problem(std::move(problem)), variants(std::move(variants)) {
    for (Variant &variant : this->variants) {
        if (variant.passes.empty()) {
            variant.passes = passes_of(this->problem, variant.plan, variant.target.machine());
        }
    }
}

Kernel::Kernel(std::string name, Problem problem, Plan plan)
    : Kernel(std::move(name), std::move(problem), std::vector{Variant{std::move(plan)}}) {}

std::string Kernel::recipe() const {
    std::string text;
    for (const Variant &variant : variants) {
        text += variant.recipe(problem);
    }
    return text;
}

const Plan &Kernel::plan() const {
    const auto runs_here = [](const Variant &variant) {
        return facts_of(variant.needed_target().isa).level <= tw_usable_level();
    };
    return std::find_if(variants.begin(), variants.end() - 1, runs_here)->plan;
}

}  // namespace tilewright
