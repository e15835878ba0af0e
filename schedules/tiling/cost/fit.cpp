#include "schedules/tiling/cost/fit.h"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <unsupported/Eigen/LevenbergMarquardt>

#include "schedules/tiling/cost/cost.h"
#include "schedules/tiling/cost/profiles.h"

namespace tilewright {
namespace {

using Eigen::VectorXd;

// Changing a number by some factor is as bad as misjudging one plan by that factor to this power.
constexpr double prior_weight = 0.25;
// The same powers for a layer's regret, and for misjudging all of its plans alike. The last does not change
// what is chosen, but it keeps each number to what its name says.
constexpr double regret_weight = 1.5;
constexpr double level_weight = 0.7;

std::variant<Geometry, GradientGeometry> geometry_of(const Convolution &problem, const Plan &plan) {
    if (const auto *gradient = std::get_if<WeightGradientPlan>(&plan)) {
        return GradientGeometry(make_contraction(problem, *gradient), *gradient);
    }
    const auto &convolution = std::get<ConvolutionPlan>(plan);
    return Geometry(make_contraction(problem, convolution), convolution);
}

template <typename Value>
VectorXd for_each_plan(const TimedLayer &layer, const Value &value) {
    VectorXd values(layer.size());
    std::ranges::transform(layer, values.begin(), value);
    return values;
}

VectorXd estimates_of(const TimedLayer &layer, const CpuMachine &machine) {
    return for_each_plan(layer, [&](const TimedPlan &plan) { return plan.estimate(machine); });
}

VectorXd centred(const VectorXd &values) {
    return values.array() - values.mean();
}

// Equal values share the mean of their ranks.
VectorXd ranks_of(const VectorXd &values) {
    return values.unaryExpr([&](double value) {
        return static_cast<double>((values.array() < value).count() + (values.array() <= value).count()) / 2;
    });
}

// The next two take the logarithms of a layer's estimates and times.

// A plan counts for more if it is fast or seems so, since the planner chooses among those. A large error
// counts for less than its square, so that a timing which another process disturbed does not pull the fit.
VectorXd misjudgements(const VectorXd &estimates, const VectorXd &seconds) {
    constexpr double usual_error = 0.15;
    const VectorXd weights =
        (2 * (seconds.minCoeff() - seconds.array()).max(estimates.minCoeff() - estimates.array())).exp();
    const VectorXd errors = (estimates - seconds).array() - weights.dot(estimates - seconds) / weights.sum();
    return weights.array().sqrt() * errors.array() / (1 + (errors / usual_error).array().square()).pow(0.25);
}

// What a planner would lose that chose at random among the plans whose estimates are within a few percent of
// the least. Unlike the regret itself, this has a gradient.
double expected_regret(const VectorXd &estimates, const VectorXd &seconds) {
    constexpr double indifference = 0.03;
    const VectorXd chances = ((estimates.minCoeff() - estimates.array()) / indifference).exp();
    return chances.dot(seconds) / chances.sum() - seconds.minCoeff();
}

// A least-squares problem. Its unknowns are the logarithms of the factors by which the profile's numbers
// change, which keeps those positive. It has a residual for each timed plan, two for each layer, and one for
// each unknown.
class Residuals : public Eigen::DenseFunctor<double> {
public:
    Residuals(std::span<const TimedLayer> layers, const CpuMachine &machine, int unknowns, int plans)
        : DenseFunctor(unknowns, plans + 2 * static_cast<int>(layers.size()) + unknowns),
          layers_(layers),
          machine_(machine) {}

    CostProfile profile_at(const VectorXd &changes) const {
        CostProfile costs = costs_of(machine_);
        for (int i = 0; const CostField &field : cost_fields()) {
            costs.*field.member =
                std::clamp(costs.*field.member * std::exp(changes[i++]), field.least(), CostField::most);
        }
        return costs;
    }

    int operator()(const VectorXd &changes, VectorXd &residuals) const {
        CpuMachine trial = machine_;
        trial.costs = profile_at(changes);
        Eigen::Index next = 0;
        VectorXd levels(layers_.size());
        for (const TimedLayer &layer : layers_) {
            const VectorXd estimates = estimates_of(layer, trial).array().log();
            const VectorXd seconds = for_each_plan(layer, &TimedPlan::seconds).array().log();
            residuals.segment(next, seconds.size()) = misjudgements(estimates, seconds);
            next += seconds.size();
            levels[&layer - layers_.data()] = (estimates - seconds).mean();
            residuals[next++] = regret_weight * expected_regret(estimates, seconds);
        }
        residuals.segment(next, levels.size()) = level_weight * centred(levels);
        residuals.tail(changes.size()) = prior_weight * changes;
        return 0;
    }

private:
    std::span<const TimedLayer> layers_;
    const CpuMachine &machine_;
};

}  // namespace

bool has_estimate(const Problem &problem) {
    return problem.as<Convolution>() != nullptr && !problem->is_dynamic();
}

TimedPlan::TimedPlan(const Problem &problem, const Plan &plan, double seconds)
    : geometry_(geometry_of(problem.get<Convolution>(), plan)), seconds_(seconds) {}

double TimedPlan::estimate(const CpuMachine &machine) const {
    return std::visit([&](const auto &geometry) { return estimated_cycles(geometry, machine); }, geometry_);
}

CostProfile fit_profile(std::span<const TimedLayer> layers, const CpuMachine &machine) {
    constexpr int most_iterations = 20;
    const auto unknowns = static_cast<int>(cost_fields().size());
    int plans = 0;
    for (const TimedLayer &layer : layers) {
        plans += static_cast<int>(layer.size());
    }
    constexpr double squared_step = 1e-2;  // A long step sees past the formulas' flat parts.
    Eigen::NumericalDiff<Residuals> residuals(Residuals(layers, machine, unknowns, plans), squared_step);
    Eigen::LevenbergMarquardt solver(residuals);
    solver.setMaxfev(most_iterations * (unknowns + 2));
    VectorXd changes = VectorXd::Zero(unknowns);
    solver.minimize(changes);

    // Timings are good to a percent or so, and further digits would only clutter a machine file.
    CostProfile costs = residuals.profile_at(changes);
    for (const CostField &field : cost_fields()) {
        costs.*field.member = std::stod(fmt::format("{:.4g}", costs.*field.member));
    }
    return costs;
}

Ranking judge_ranking(const TimedLayer &layer, const CpuMachine &machine) {
    const VectorXd estimates = estimates_of(layer, machine);
    const VectorXd seconds = for_each_plan(layer, &TimedPlan::seconds);
    Eigen::Index chosen = 0;
    estimates.minCoeff(&chosen);
    return {
        .correlation = centred(ranks_of(estimates)).normalized().dot(centred(ranks_of(seconds)).normalized()),
        .regret = seconds[chosen] / seconds.minCoeff()};
}

}  // namespace tilewright
