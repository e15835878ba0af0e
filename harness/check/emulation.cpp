#include "harness/check/emulation.h"

#include <unistd.h>

#include <cstring>

#include "compiler/toolchain/runtime_files.h"
#include "compiler/toolchain/toolchain.h"
#include "problem/dynamic.h"

namespace tilewright {

std::span<const EmbeddedFile> emulation_files();

namespace {

// The upper half of a register that returns a status holds nothing.
tw_status as_status(uint64_t result) {
    return static_cast<tw_status>(static_cast<uint32_t>(result));
}

// The shape has been checked, so a size of zero means that the target cannot address it.
size_t as_size(uint64_t result) {
    if (result == 0) {
        refuse("the network needs more memory than the target can address");
    }
    return result;
}

Passed passed_operand(const Operand &operand, const void *pointer) {
    return {operand.is_written() ? Passed::written : Passed::read,
            static_cast<uint64_t>(int64_t{operand.elements} * element_bytes(operand.type)), pointer};
}

// driver.c describes the format.
std::string request_for(const std::string &function, const std::vector<Passed> &arguments, int threads) {
    std::string request;
    const auto add = [&](uint64_t word) {
        request.append(reinterpret_cast<const char *>(&word), sizeof word);
    };
    add(threads);
    add(function.size());
    request += function;
    add(arguments.size());
    for (const auto &[kind, value, data] : arguments) {
        add(kind);
        add(value);
        if (kind == Passed::read || kind == Passed::written) {
            request.append(static_cast<const char *>(data), value);
        }
    }
    return request;
}

}  // namespace

Emulator::Emulator(std::vector<std::string> command, const Target &target, const GenerationOptions &options)
    : command_(std::move(command)) {
    if (command_.empty() || find_program(command_.front()).empty()) {
        refuse("--emulator {}: found no such program", command_.empty() ? "" : excerpt(command_.front()));
    }
    command_.front() = find_program(command_.front());
    write_embedded(runtime_files(), folder_.path());
    write_embedded(emulation_files(), folder_.path());
    const std::filesystem::path driver = folder_.path() / (target.system == System::web       ? "driver.mjs"
                                                           : target.system == System::windows ? "driver.exe"
                                                                                              : "driver");
    if (target.system == System::web) {
        write_file(driver, joined_modules({runtime_file("runtime/web/workers.mjs"),
                                           runtime_file("runtime/web/instance.mjs"), read_file(driver)}));
    } else {
        Toolchain(folder_.path(), {}, target, options.c_compiler).make_program("driver.c", driver.filename());
    }
    command_.push_back(driver);
}

uint64_t Emulator::call(const std::filesystem::path &library, const std::string &function, const Shape &shape,
                        std::vector<Passed> arguments, const tw_context *context) const {
    if (!shape.empty()) {
        arguments.insert(arguments.begin(), {Passed::read, shape.size() * sizeof(int64_t), shape.data()});
    }
    for (Passed &argument : arguments) {
        if (argument.kind != Passed::number && argument.kind != Passed::context && argument.data == nullptr) {
            argument = {};
        }
    }
    const std::filesystem::path folder = folder_.path() / std::to_string(getpid());
    if (!running_ || !running_->is_ours() || running_library_ != library) {
        std::filesystem::create_directory(folder);
        std::vector<std::string> command = command_;
        command.push_back(running_library_ = library);
        running_ = std::make_unique<Conversation>(command, folder);
    }
    write_file(folder / "request",
               request_for(function, arguments, context != nullptr ? context->threads : 0));
    running_->take_turn();

    const std::string reply = read_file(folder / "reply");
    size_t next = 0;
    const auto take = [&](const void *into, size_t bytes) {
        if (reply.copy(static_cast<char *>(const_cast<void *>(into)), bytes,
                       std::exchange(next, next + bytes)) != bytes) {
            throw std::runtime_error("under the emulator: the driver's reply is cut short");
        }
    };
    uint64_t result = 0;
    take(&result, sizeof result);
    for (const auto &[kind, bytes, data] : arguments) {
        if (kind == Passed::written) {
            take(data, bytes);
        }
    }
    return result;
}

KernelFunctions Emulator::load(const std::filesystem::path &library, const std::string &name,
                               const Problem &problem) const {
    const Shape shape = shape_values(problem);
    const size_t packed_bytes =
        problem->packs_weights() ? call(library, name + "_packed_size", shape, {}) : 0;
    const std::vector<Operand> operands = typical(problem)->operands();
    KernelFunctions functions;
    functions.call = [=, this](std::span<void *const> pointers, const tw_context *context) {
        std::vector<Passed> arguments;
        arguments.reserve(operands.size() + 1);
        for (size_t i = 0; i < operands.size(); ++i) {
            arguments.push_back(operands[i].role == Role::packed
                                    ? Passed{Passed::read, packed_bytes, pointers[i]}
                                    : passed_operand(operands[i], pointers[i]));
        }
        arguments.push_back({Passed::context});
        return as_status(call(library, name, shape, arguments, context));
    };
    functions.compute = [operands, by_pointers = functions.call](const KernelArguments &arguments,
                                                                 const tw_context *context) {
        return by_pointers(pointers_of(arguments, operands), context);
    };
    if (problem->packs_weights()) {
        functions.packed_size = [=] { return packed_bytes; };
        functions.pack = [=, this, weights = typical(problem)->weights()](
                             const void *weight, const void *bias, void *packed, const tw_context *context) {
            return as_status(call(library, name + "_pack", shape,
                                  {passed_operand(weights.at(0), weight),
                                   passed_operand(weights.at(1), bias),
                                   {Passed::written, packed_bytes, packed},
                                   {Passed::context}},
                                  context));
        };
    }
    return functions;
}

EmulatedNetwork::EmulatedNetwork(const Emulator &emulator, std::filesystem::path library, std::string name,
                                 Shape shape)
    : emulator_(&emulator), library_(std::move(library)), name_(std::move(name)), shape_(std::move(shape)) {
    std::array<char, 4096> why{};
    if (!shape_.empty() && as_status(emulator.call(library_, name_ + "_check_shape", shape_,
                                                   {{Passed::written, why.size(), why.data()},
                                                    {Passed::number, why.size()}})) != TW_OK) {
        refuse("{}", why.data());
    }
}

size_t EmulatedNetwork::packed_bytes() const {
    return as_size(emulator_->call(library_, name_ + "_packed_size", shape_, {}));
}

void EmulatedNetwork::pack(std::string_view weights_file, void *packed, const tw_context *context) const {
    require_ok(as_status(emulator_->call(library_, name_ + "_pack", shape_,
                                         {{Passed::read, weights_file.size(), std::span(weights_file).data()},
                                          {Passed::number, weights_file.size()},
                                          {Passed::written, packed_bytes(), packed},
                                          {Passed::context}},
                                         context)));
}

size_t EmulatedNetwork::workspace_bytes(const tw_context *context) const {
    return as_size(
        emulator_->call(library_, name_ + "_workspace_size", shape_, {{Passed::context}}, context));
}

bool EmulatedNetwork::call(std::vector<Passed> arguments, const tw_context *context) const {
    arguments.push_back({Passed::context});
    return had_room(as_status(emulator_->call(library_, name_, shape_, std::move(arguments), context)));
}

}  // namespace tilewright
