#include "harness/measure/network_profile.h"

#include <cmath>
#include <cstring>
#include <deque>

#include "harness/measure/timing.h"

namespace tilewright {
namespace {

using network::Address;
using network::Buffer;

// A kernel that may have any number of threads asks for one for each task. The first of them takes every
// task, and would leave the others nothing to do.
tw_context recording_context(std::vector<ParallelLoop> &loops) {
    tw_context context = context_with_threads(std::numeric_limits<int>::max());
    context.user = &loops;
    context.parallel_for = [](void *user, int count, void (*task)(void *, int), void *closure) {
        const double start = now_seconds();
        task(closure, 0);
        static_cast<std::vector<ParallelLoop> *>(user)->push_back({count, now_seconds() - start});
    };
    return context;
}

class CallRunner {
public:
    CallRunner(LoadedNetwork &loaded, const std::vector<std::string> &inputs)
        : loaded_(loaded),
          program_(loaded.network().program),
          workspace_(loaded.value_of(program_.workspace_bytes), Guard::before) {
        for (const Buffer &buffer : program_.buffers) {
            const GuardedMemory &own = buffers_.emplace_back(
                buffer.kind == Buffer::workspace ? 0 : loaded.value_of(buffer.bytes), Guard::before);
            if (buffer.kind == Buffer::seed) {
                std::ranges::fill(own.bytes(), std::byte{0});
            }
            if (buffer.kind == Buffer::input || buffer.kind == Buffer::constant) {
                const std::string_view bytes = buffer.kind == Buffer::input
                                                   ? inputs[buffer.index]
                                                   : program_.constants[buffer.index].bytes();
                std::memcpy(own.data(), bytes.data(), bytes.size());
            }
        }
        // A kernel's shape may depend on what the calls before it find, so each is run as it is loaded.
        std::map<size_t, void *> by_packing;
        for (size_t call = 0; call < program_.calls.size(); ++call) {
            const KernelFunctions &kernel =
                kernels_.emplace_back(loaded.is_needed(call) ? loaded.kernel_of(call) : KernelFunctions{});
            const std::optional<size_t> packing = program_.calls[call].packing;
            void *&packed = packed_.emplace_back(packing ? by_packing[*packing] : nullptr);
            if (kernel.pack && packed == nullptr) {
                packed = packings_.emplace_back(kernel.packed_size(), Guard::before).data();
                if (packing) {
                    by_packing[*packing] = packed;
                    pack(call, nullptr);
                }
            }
            if (program_.finds_sizes()) {
                run(call);
                loaded.note_result(call, at(program_.calls[call].tensors.back()));
            }
        }
    }

    CallProfile run(size_t number) const {
        if (!kernels_[number].call) {
            return {};
        }
        const network::Call &call = program_.calls[number];
        std::vector<void *> pointers(call.tensors.size());
        std::ranges::transform(call.tensors, pointers.begin(),
                               [&](const Address &address) { return at(address); });
        pointers = call.call_arguments<void *>(pointers, packed_[number], nullptr);

        CallProfile profile;
        const tw_context context = recording_context(profile.loops);
        const double start = now_seconds();
        if (call.packs_in_call()) {
            pack(number, &context);
        }
        require_ok(kernels_[number].call(pointers, &context));
        profile.seconds = now_seconds() - start;
        return profile;
    }

private:
    void *at(const Address &address) const {
        const Buffer &buffer = program_.buffers[address.buffer];
        const GuardedMemory &memory =
            buffer.kind == Buffer::workspace ? workspace_ : buffers_[address.buffer];
        return memory.bytes().data() + loaded_.value_of(buffer.offset + address.offset);
    }

    void pack(size_t call, const tw_context *context) const {
        const std::vector<Address> &weights = program_.calls[call].weights;
        // A bias that is left out has no address, and zero points come last.
        const auto &problem = program_.calls[call].problem.get<Convolution>();
        require_ok(
            kernels_[call].pack({at(weights[0]), problem.bias != Bias::none ? at(weights[1]) : nullptr,
                                 problem.quantisation.weight_zero_point ? nullptr : at(weights.back())},
                                packed_[call], context));
    }

    const LoadedNetwork &loaded_;
    const network::Program &program_;
    GuardedMemory workspace_;
    std::deque<GuardedMemory> buffers_, packings_;
    std::vector<void *> packed_;  // For each call.
    std::vector<KernelFunctions> kernels_;
};

}  // namespace

double CallProfile::seconds_on(int64_t cores) const {
    // Our pool takes about this long to hand a loop to spinning threads, and to see them finish.
    constexpr double handover_seconds = 1e-6;
    double total = seconds;
    for (const auto &[tasks, loop_seconds] : loops) {
        const double longest_share = static_cast<double>(ceil_div(tasks, cores)) / static_cast<double>(tasks);
        total += (longest_share - 1) * loop_seconds + (std::min(tasks, cores) > 1 ? handover_seconds : 0);
    }
    return total;
}

std::vector<CallProfile> profile_calls(LoadedNetwork &loaded, const std::vector<std::string> &inputs,
                                       int rounds) {
    const CallRunner runner(loaded, inputs);
    std::vector<CallProfile> fastest(loaded.network().program.calls.size(), {INFINITY, {}});
    for (int round = 0; round < rounds; ++round) {
        for (size_t call = 0; call < fastest.size(); ++call) {
            fastest[call] = std::ranges::min(fastest[call], runner.run(call), {}, &CallProfile::seconds);
        }
    }
    return fastest;
}

}  // namespace tilewright
