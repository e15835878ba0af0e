#include "cli/check_log.h"
#include "cli/console.h"
#include "harness/check/random_problem.h"

namespace tilewright {
namespace {

// The problems are large enough for several tiles, blocks and tasks, and small enough for the reference.
constexpr DrawLimits limits = {
    .extent = 48, .channels = 160, .work = 6e5, .has_dynamic_sizes = true, .has_network_steps = true};

constexpr int64_t batch_size = 64;

class RandomCheck {
public:
    RandomCheck(const Request &request, uint64_t seed)
        : request_(request), plannings_(request.plannings()), seed_(seed), dice_(seed) {}

    // Draws a schedule, and then a problem that the schedule takes.
    Kernel draw(int64_t number) {
        constexpr int most_attempts = 10000;
        const Schedule schedule =
            request_.schedule.empty() ? draw_schedule() : plannings_.front().options.schedule;
        for (int attempt = 0; attempt < most_attempts; ++attempt) {
            if (const std::optional<Kernel> kernel =
                    planned(fmt::format("kernel{}", number), random_problem(dice_, limits), schedule)) {
                return *kernel;
            }
        }
        refuse("--schedule {}: takes none of {} random problems", name_of(schedule), most_attempts);
    }

    std::vector<Checked> check(std::span<const Kernel> kernels) const {
        std::vector<Checked> all(kernels.size());
        check_kernels(kernels, request_, seed_, false,
                      [&](size_t index, const Checked &checked) { all[index] = checked; });
        return all;
    }

    // Leaves the smaller problem's failure in `checked`.
    Problem shrink(const Kernel &failing, Checked &checked) const {
        return shrunk(failing.problem, [&](const Problem &simpler) {
            show_status("shrinking " + to_text(simpler));
            const std::optional<Kernel> kernel =
                planned(failing.name, simpler, schedule_named(failing.plan().schedule));
            const Checked result = kernel ? check({&*kernel, 1}).front() : Checked{};
            checked = result.result == Checked::failed ? result : checked;
            return result.result == Checked::failed;
        });
    }

    std::string arguments(const Problem &problem, const Plan &plan) const {
        return fmt::format("\"{}\" --schedule {} --seed {}", to_text(problem), plan.schedule, seed_);
    }

private:
    // The default is drawn most, and the autoschedulers, which are slow and not ours, least.
    Schedule draw_schedule() {
        using enum Schedule;
        constexpr std::array ours = {cpu,      cpu,      cpu,          cpu,         direct,
                                     winograd, winograd, depthwise,    ascend,      ascend,
                                     table,    plain,    plain_ascend, plain_table, naive};
        const int64_t roll = dice_.between(0, 4 * ours.size() + 1);
        return roll == 0 ? adams2019 : roll == 1 ? mullapudi2016 : ours[roll % ours.size()];
    }

    std::optional<Kernel> planned(const std::string &name, const Problem &problem, Schedule schedule) const {
        std::vector<Planning> plannings = plannings_;
        for (Planning &planning : plannings) {
            planning.options.schedule = schedule;
        }
        std::optional<Kernel> kernel;
        is_accepted([&] { kernel = plan_kernel(name, problem, plannings); });
        return kernel;
    }

    const Request &request_;
    std::vector<Planning> plannings_;
    uint64_t seed_;
    Dice dice_;
};

}  // namespace

ExitStatus run_random_check(const Request &request, const CheckFlags &flags) {
    if (request.planning().options.schedule == Schedule::file) {
        refuse("--schedule {}: random problems need a schedule that has a name", excerpt(request.schedule));
    }
    RandomCheck random(request, flags.seed.value_or(1));
    CheckLog log(flags.junit_file);
    for (int64_t done = 0; done < flags.random;) {
        std::vector<Kernel> kernels;
        while (std::ssize(kernels) < batch_size && done < flags.random) {
            kernels.push_back(random.draw(done++));
        }
        std::vector<Checked> all = random.check(kernels);
        for (size_t i = 0; i < kernels.size(); ++i) {
            const Problem problem =
                all[i].result == Checked::failed ? random.shrink(kernels[i], all[i]) : kernels[i].problem;
            log.add(random.arguments(problem, kernels[i].plan()), all[i]);
        }
    }
    return log.finish();
}

}  // namespace tilewright
