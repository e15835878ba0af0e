#include "cli/baselines.h"
#include "cli/console.h"
#include "cli/model_request.h"
#include "cli/runnable.h"
#include "compiler/toolchain/host.h"
#include "harness/check/network_check.h"
#include "harness/check/network_stream.h"
#include "harness/check/storage.h"
#include "harness/measure/timing.h"
#include "network/route.h"
#include "problem/text.h"
#include "runtime/cpus.h"

namespace tilewright {
namespace {

// The whole function must give the very bits of its calls, wherever the guard pages are, on one thread or on
// all.
Checked check_whole(const LoadedNetwork &loaded, const std::vector<std::string> &inputs,
                    const std::vector<network::Array> &by_calls, bool times) {
    const tw_context alone = context_with_threads(1);
    if (bytes_of(loaded.run(inputs, Guard::before)) != bytes_of(by_calls) ||
        bytes_of(loaded.run(inputs, Guard::after, &alone)) != bytes_of(by_calls)) {
        return {Checked::failed, "its outputs are not those of its steps, run one by one"};
    }
    Checked checked = {Checked::passed, "the same bits as its steps"};
    if (times) {
        const std::vector<std::function<void()>> calls = {loaded.repeatable_call(inputs, 0)};
        checked.text += fmt::format("; {:.3f} ms on {}", 1e3 * time_in_turns(calls, {}).front().seconds,
                                    counted(tw_default_threads(), "thread"));
    }
    return checked;
}

// A network that chooses among near ties, or that is chaotic, magnifies even this without limit. It is about
// the error of one of Winograd's convolutions.
constexpr double rounding_noise = 1e-5;

// Three times any more would let a wrong output pass.
constexpr double most_spread_by_ties = 0.1;

double distance_between(const ExactTensor &a, const ExactTensor &b, DataType type) {
    std::string bytes;
    for (const double value : a.values) {
        const uint64_t bits = element_bits(value, type);
        bytes.append(reinterpret_cast<const char *>(&bits), element_bytes(type));
    }
    return error_share({a.shape, type, bytes}, b);
}

// Holds outputs to an f64 run of the graph as it was read.
class ExactRun {
public:
    ExactRun(const network::Graph &graph, const network::Program &program,
             const std::vector<network::Array> &inputs)
        : graph_(graph), program_(program), inputs_(inputs), usual_(allowed_share(program)) {
        show_status("running the graph in f64");
        exact_ = run_exactly(graph, program.unknowns.typical_values(), inputs);
        const auto is_finite = [](double value) { return std::isfinite(value); };
        for (size_t i = 0; i < exact_.size(); ++i) {
            if (2 * std::ranges::count_if(exact_[i].values, is_finite) < std::ssize(exact_[i].values)) {
                warn(fmt::format(
                    "on unit-normal inputs most of {} is NaN or infinite, so this says little of the "
                    "steps that make it; start later, with --from",
                    program.outputs[i].name));
            }
        }
    }

    // `how` follows each output's name.
    void judge(const std::vector<network::Array> &outputs, std::string_view how, CheckLog &log,
               size_t width) {
        for (size_t i = 0; i < outputs.size(); ++i) {
            const std::string name = program_.outputs[i].name + std::string(how);
            const double share = error_share(outputs[i], exact_[i]);
            const double moved = share > usual_ ? moved_by_noise(i) : 0;
            // A value that is quantised the other way is off by a whole step, and later layers spread that.
            const bool spreads_ties = graph_.is_quantised() && moved < most_spread_by_ties;
            const double allowed = spreads_ties ? std::max(usual_, 3 * moved) : usual_;
            if (share > allowed && moved > allowed) {
                warn(fmt::format(
                    "{} is not compared: in f64 too, an error of {:.0e} in the convolutions moves it "
                    "by {:.2g}, so only the steps can be judged",
                    name, rounding_noise, moved));
                continue;
            }
            log.add("output " + name,
                    {share <= allowed ? Checked::passed : Checked::failed,
                     fmt::format("off by {:.2g} of its {} in f64; {:.2g} is allowed", share,
                                 is_floating(outputs[i].type()) ? "norm" : "elements", allowed)},
                    width);
        }
    }

private:
    double moved_by_noise(size_t output) {
        if (disturbed_.empty()) {
            disturbed_ = run_exactly(graph_, program_.unknowns.typical_values(), inputs_, rounding_noise);
        }
        return distance_between(disturbed_[output], exact_[output], program_.outputs[output].type);
    }

    const network::Graph &graph_;
    const network::Program &program_;
    const std::vector<network::Array> &inputs_;
    double usual_;
    std::vector<ExactTensor> exact_, disturbed_;
};

// The network as it was asked for is one of the first two.
struct Programs {
    network::Program whole;
    std::optional<network::Program> banded;
    network::Graph as_read;
};

Programs programs_for(const Request &request) {
    std::optional<network::Graph> as_read;
    network::Graph last;
    network::Program asked =
        lower_model(request, [&](std::string_view /*pass*/, const network::Graph &graph) {
            if (!as_read) {
                as_read = graph;
            }
            last = graph;
        });
    if (!is_banded(asked)) {
        // An eighth of the memory takes many bands, which are mostly still of several rows.
        network::Program thin = network::lower(
            last, {.memory = asked.unknowns.typical(asked.workspace_bytes) / 8, .is_advice = true});
        return {std::move(asked), is_banded(thin) ? std::optional(std::move(thin)) : std::nullopt,
                as_read.value_or(last)};
    }
    return {refusing_at("check also runs the network whole, so give it smaller sizes",
                        [&] { return network::lower(last, {.memory = network::Cutting::no_limit}); }),
            std::move(asked), as_read.value_or(last)};
}

using Run = std::function<std::vector<network::Array>(Guard, const tw_context *)>;

}  // namespace

ExitStatus run_model_check(const Request &request, const CheckFlags &flags) {
    if (flags.time && !request.emulator.empty()) {
        refuse("--time: under --emulator, it would time the copying of tensors");
    }
    const std::unique_ptr<Emulator> emulator = emulator_for(request);
    const std::optional<Baseline> before = baseline_to_meet(flags);
    Baseline now = {before ? before->seed : flags.seed.value_or(1), host_machine().name, {}};
    require_writable(flags.record_file);
    CheckLog log(flags.junit_file);

    Programs programs = programs_for(request);
    const PlannedNetwork network = plan_model(request, std::move(programs.whole), "network");
    const network::Program &program = network.program;
    LoadedNetwork loaded(network, request.generation_options(), program.unknowns.typical_values(),
                         emulator.get());
    const std::vector<network::Array> inputs = random_inputs(loaded, now.seed);

    const auto label = [&](size_t call) {
        return fmt::format("step {} {}", call + 1, program.calls[call].name);
    };
    size_t width = 0;
    for (size_t call = 0; call < program.calls.size(); ++call) {
        width = std::max(width, label(call).size());
    }
    for (const network::Argument &output : program.outputs) {
        width = std::max(width, fmt::format("output {} as a stream", output.name).size());
    }
    std::optional<size_t> first_wrong;
    const std::vector<network::Array> outputs =
        check_calls(loaded, inputs, [&](size_t call, const CheckReport &report) {
            const std::string name = fmt::format("step_{}", call + 1);
            now.kernels[name] = {program.calls[call].problem, report.errors.largest_error,
                                 report.errors.rms_error(), report.digest};
            Checked checked = {Checked::failed, report.failure, 0, now.kernels[name]};
            if (report.failure.empty()) {
                checked.result = Checked::passed;
                checked.text =
                    fmt::format("worst error {:3.0f}% of its bound", 100 * report.errors.worst_share);
                checked = before ? judged(*before, name, checked) : checked;
            }
            first_wrong = !first_wrong && checked.result == Checked::failed ? call : first_wrong;
            log.add(label(call), checked, width);
        });
    log.add("the whole", check_whole(loaded, bytes_of(inputs), outputs, flags.time), width);

    ExactRun exact(programs.as_read, program, inputs);
    exact.judge(outputs, "", log, width);

    const auto check_way = [&](const std::string &how, const Run &run) {
        const tw_context alone = context_with_threads(1);
        const std::vector<network::Array> own = run(Guard::before, nullptr);
        const bool is_same = bytes_of(own) == bytes_of(run(Guard::after, &alone));
        log.add(how,
                {is_same ? Checked::passed : Checked::failed,
                 fmt::format("{} bits on one thread as on all", is_same ? "the same" : "not the same")},
                width);
        exact.judge(own, ' ' + how, log, width);
    };
    const auto check_stream = [&](const LoadedNetwork &library) {
        if (library.network().program.streamed) {
            check_way("as a stream", [&](Guard guard, const tw_context *context) {
                return run_as_stream(library, inputs, now.seed, guard, context);
            });
        }
    };
    if (programs.banded) {
        const PlannedNetwork banded = plan_model(request, std::move(*programs.banded), "network");
        LoadedNetwork library(banded, request.generation_options(), program.unknowns.typical_values(),
                              emulator.get());
        if (program.finds_sizes()) {
            library.make_room_for(bytes_of(inputs));
        }
        check_way("in bands", [&](Guard guard, const tw_context *context) {
            return library.run(bytes_of(inputs), guard, context);
        });
        check_stream(library);
    }
    check_stream(loaded);
    if (first_wrong) {
        fmt::print("the first to go wrong is {}: {}\n", label(*first_wrong),
                   to_text(program.calls[*first_wrong].problem));
    }
    return record_if_passed(log.finish(), flags, now);
}

}  // namespace tilewright
