#include "harness/check/network_check.h"

#include <cmath>
#include <cstring>

#include "problem/dynamic.h"
#include "problem/shapes.h"
#include "support/digest.h"

namespace tilewright {
namespace {

using network::Address;
using network::Array;
using network::Buffer;

// A buffer lives from the first call that uses it to the last, and starts as NaN.
class SeparateBuffers {
public:
    SeparateBuffers(const LoadedNetwork &loaded, const std::vector<Array> &inputs)
        : loaded_(loaded),
          program_(loaded.network().program),
          inputs_(inputs),
          lifetimes_(program_.lifetimes()) {}

    // From the address to the end of its buffer.
    std::span<std::byte> at(const Address &address) {
        const Buffer &buffer = program_.buffers[address.buffer];
        const auto [entry, is_new] =
            memory_.try_emplace(address.buffer, loaded_.value_of(buffer.bytes), Guard::after);
        if (is_new && (buffer.kind == Buffer::input || buffer.kind == Buffer::constant)) {
            const std::string_view bytes =
                (buffer.kind == Buffer::input ? inputs_ : program_.constants)[buffer.index].bytes();
            std::memcpy(entry->second.data(), bytes.data(), bytes.size());
            entry->second.make_read_only();
        }
        if (buffer.kind == Buffer::seed) {
            std::ranges::fill(entry->second.bytes(), std::byte{0});
        }
        // An empty view may start anywhere.
        const std::span<std::byte> bytes = entry->second.bytes();
        return bytes.subspan(std::clamp<int64_t>(loaded_.value_of(address.offset), 0, std::ssize(bytes)));
    }

    void release_after(size_t call) {
        std::erase_if(memory_, [&](const auto &entry) {
            return program_.buffers[entry.first].kind != Buffer::output &&
                   std::cmp_less_equal(lifetimes_[entry.first].last, call);
        });
    }

    std::vector<Array> outputs() {
        std::vector<Array> all;
        for (int i = 0; i < std::ssize(program_.buffers); ++i) {
            if (const Buffer &buffer = program_.buffers[i]; buffer.kind == Buffer::output) {
                const Shape shape = loaded_.value_of(program_.found_shapes[buffer.index]);
                const DataType type = program_.outputs[buffer.index].type;
                all.emplace_back(shape, type,
                                 std::string(reinterpret_cast<const char *>(at({i, 0}).data()),
                                             element_count(shape) * element_bytes(type)));
            }
        }
        return all;
    }

private:
    const LoadedNetwork &loaded_;
    const network::Program &program_;
    const std::vector<Array> &inputs_;
    std::vector<network::Lifetime> lifetimes_;
    std::map<int, GuardedMemory> memory_;
};

CheckReport check_call(const LoadedNetwork &loaded, size_t number, SeparateBuffers &buffers) {
    const PlannedNetwork &network = loaded.network();
    const network::Call &call = network.program.calls[number];
    const Problem problem = typical(loaded.problem_of(number));
    const Storages storages(problem);
    const auto load = [&](const Storage &storage, const Address &address) {
        return storage.load(buffers.at(address).first(storage.bytes()));
    };

    Operands operands = {load(storages.source, call.tensors[0]), {}, {}};
    if (storages.weight) {
        operands.weight =
            load(*storages.weight, problem->packs_weights() ? call.weights[0] : call.tensors[1]);
    }
    for (size_t i = 0; i < storages.others.size(); ++i) {
        operands.others.push_back(load(storages.others[i], call.tensors[i + 1]));
    }
    std::vector<void *> pointers;
    pointers.reserve(call.tensors.size() + 1);
    for (const Address &address : call.tensors) {
        pointers.push_back(buffers.at(address).data());
    }
    const KernelFunctions functions = loaded.kernel_of(number);
    const GuardedMemory packed(problem->packs_weights() ? functions.packed_size() : 0, Guard::after);
    if (problem->packs_weights()) {
        operands.bias = storages.bias ? load(*storages.bias, call.weights[1]) : Tensor{};
        if (storages.weight_zero_point) {
            operands.weight_zero_point = load(*storages.weight_zero_point, call.weights.back());
        }
        require_ok(functions.pack(
            {buffers.at(call.weights[0]).data(), storages.bias ? buffers.at(call.weights[1]).data() : nullptr,
             buffers.at(call.weights.back()).data()},
            packed.data(), nullptr));
    }
    require_ok(functions.call(call.call_arguments<void *>(pointers, packed.data(), nullptr), nullptr));

    const Tolerance tolerance =
        tolerance_on(problem, operands, DataKind::any, tolerance_of(network.kernel_of(number).plan()));
    const auto *convolution = problem.as<Convolution>();
    const auto results = std::span(call.tensors).last(call.results().size());
    CheckReport report;
    for (int output = 0;
         output < (convolution == nullptr ? std::ssize(results) : 1) && report.failure.empty(); ++output) {
        const Tensor result =
            load(output == 0 ? storages.result : storages.second_result.value_or(storages.result),
                 results[output]);
        report.errors.merge(compare_sample(result, Reference(problem, operands, output), problem, tolerance));
        report.failure = report.errors.failures > 0 ? report.errors.describe_failure() : "";
        const auto bytes = std::as_bytes(std::span(result.values));
        report.digest = digest_of(report.digest +
                                  std::string(reinterpret_cast<const char *>(bytes.data()), bytes.size()));
    }
    if (convolution != nullptr && storages.second_result && report.failure.empty()) {
        report.failure =
            second_result_failure(*convolution, operands, load(storages.result, results[0]),
                                  load(*storages.second_result, results[1]), Tolerance::summation);
    }
    return report;
}

// Integers are the floors of unit-normal magnitudes times `spread`, or with none are all 1.
std::vector<Array> drawn_inputs(const LoadedNetwork &loaded, uint64_t seed, float spread) {
    std::vector<Array> inputs;
    for (const auto &[name, sizes, type] : loaded.network().program.inputs) {
        const Shape shape = loaded.value_of(sizes);
        const Tensor numbers =
            random_tensor({element_count(shape)}, DataType::f32, Fill::unit_normal, seed + inputs.size());
        std::string bytes;
        for (const float number : numbers.values) {
            const double whole = type == DataType::boolean ? (number > 0 ? 1.0 : 0.0)
                                 : spread == 0             ? 1
                                                           : std::floor(std::abs(number) * spread);
            const uint64_t bits = element_bits(is_floating(type) ? number : whole, type);
            bytes.append(reinterpret_cast<const char *>(&bits), element_bytes(type));
        }
        inputs.emplace_back(shape, type, bytes);
    }
    return inputs;
}

}  // namespace

std::vector<Array> random_inputs(LoadedNetwork &loaded, uint64_t seed) {
    std::vector<Array> inputs;
    for (const float spread : {32.0F, 0.0F}) {
        inputs = drawn_inputs(loaded, seed, spread);
        if (is_accepted([&] { loaded.make_room_for(bytes_of(inputs)); })) {
            return inputs;
        }
    }
    inputs = drawn_inputs(loaded, seed, 0x1p-30F);
    refusing_at("on random inputs", [&] { loaded.make_room_for(bytes_of(inputs)); });
    return inputs;
}

std::vector<std::string> bytes_of(const std::vector<Array> &arrays) {
    std::vector<std::string> all;
    all.reserve(arrays.size());
    for (const Array &array : arrays) {
        all.emplace_back(array.bytes());
    }
    return all;
}

std::vector<Array> check_calls(LoadedNetwork &loaded, const std::vector<Array> &inputs,
                               const std::function<void(size_t, const CheckReport &)> &report) {
    SeparateBuffers buffers(loaded, inputs);
    for (size_t call = 0; call < loaded.network().program.calls.size(); ++call) {
        report(call, loaded.is_needed(call) ? check_call(loaded, call, buffers) : CheckReport{});
        if (const network::Call &own = loaded.network().program.calls[call]; own.finds) {
            loaded.note_result(call, buffers.at(own.tensors.back()).data());
        }
        buffers.release_after(call);
    }
    return buffers.outputs();
}

double error_share(const Array &output, const ExactTensor &exact) {
    if (output.shape() != exact.shape) {
        return INFINITY;
    }
    double errors = 0;
    double squares = 0;
    for (int64_t i = 0; i < std::ssize(exact.values); ++i) {
        const double found = output.at(i);
        const double stored = is_integer(output.type())
                                  ? static_cast<double>(truncated_to(exact.values[i], output.type()))
                                  : stored_value(exact.values[i], output.type());
        if (!is_floating(output.type())) {
            errors += found != stored ? 1 : 0;
        } else if (std::isfinite(found) && std::isfinite(stored)) {
            errors += (found - exact.values[i]) * (found - exact.values[i]);
            squares += exact.values[i] * exact.values[i];
        } else if (found != stored && !(std::isnan(found) && std::isnan(stored))) {
            return INFINITY;
        }
    }
    return errors == 0                   ? 0
           : !is_floating(output.type()) ? errors / static_cast<double>(exact.values.size())
                                         : std::sqrt(errors / squares);
}

double allowed_share(const network::Program &program) {
    double share = 1e-3;
    for (const network::Call &call : program.calls) {
        for (const Operand &operand : call.problem->operands()) {
            if (operand.is_written() && element_bytes(operand.type) == 2) {
                share = std::max(share, operand.type == DataType::bf16 ? 1e-1 : 2e-2);
            }
        }
    }
    return share;
}

}  // namespace tilewright
