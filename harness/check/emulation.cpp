#include "harness/check/emulation.h"

#include <unistd.h>

#include <cstring>

#include "compiler/toolchain/runtime_files.h"
#include "compiler/toolchain/toolchain.h"
#include "problem/dynamic.h"

namespace tilewright {

std::span<const EmbeddedFile> emulation_files();

namespace {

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
        if (!argument.is_number() && argument.kind != Passed::context && argument.data == nullptr) {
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
                             const KernelWeights &given, void *packed, const tw_context *context) {
            std::vector<Passed> arguments;
            arguments.reserve(weights.size() + 2);
            for (size_t i = 0; i < weights.size(); ++i) {
                arguments.push_back(passed_operand(weights[i], given.in_order().at(i)));
            }
            arguments.insert(arguments.end(), {{Passed::written, packed_bytes, packed}, {Passed::context}});
            return as_status(call(library, name + "_pack", shape, arguments, context));
        };
    }
    return functions;
}

LibraryCaller Emulator::caller_of(const std::filesystem::path &library) const {
    return [=, this](const std::string &function, std::vector<Passed> arguments, const tw_context *context) {
        return call(library, function, {}, std::move(arguments), context);
    };
}

}  // namespace tilewright
