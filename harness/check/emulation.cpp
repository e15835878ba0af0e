#include "harness/check/emulation.h"

#include <cstring>

#include "compiler/toolchain/runtime_files.h"
#include "compiler/toolchain/toolchain.h"
#include "problem/dynamic.h"

namespace tilewright {

std::span<const EmbeddedFile> emulation_files();

Emulator::Emulator(std::vector<std::string> command, Isa isa, const GenerationOptions &options)
    : command_(std::move(command)) {
    if (command_.empty() || find_program(command_.front()).empty()) {
        refuse("--emulator {}: found no such program", command_.empty() ? "" : excerpt(command_.front()));
    }
    command_.front() = find_program(command_.front());
    write_embedded(runtime_files(), folder_.path());
    write_embedded(emulation_files(), folder_.path());
    Toolchain(folder_.path(), {}, isa, options.c_compiler).make_program("driver.c", "driver");
    command_.push_back(folder_.path() / "driver");
}

// The driver packs the weights itself, so here "packed" only carries them and the bias as they are.
KernelFunctions Emulator::load(const std::filesystem::path &library, const std::string &name,
                               const Problem &problem) const {
    const Storages storages(problem);
    const size_t weight_bytes = storages.weight ? storages.weight->bytes() : 0;
    const size_t bias_bytes = storages.bias ? storages.bias->bytes() : 0;
    KernelFunctions functions;
    functions.packed_size = [=] { return weight_bytes + bias_bytes; };
    functions.pack = [=](const void *weight, const void *bias, void *packed, const tw_context * /*context*/) {
        auto *next =
            std::copy_n(static_cast<const char *>(weight), weight_bytes, static_cast<char *>(packed));
        std::copy_n(static_cast<const char *>(bias), bias_bytes, next);
        return TW_OK;
    };
    functions.compute = [=, this](const KernelArguments &arguments, const tw_context *context) {
        const TemporaryFolder work;
        const std::vector<Operand> operands = typical(problem)->operands();
        const std::vector<void *> pointers = pointers_of(arguments, operands);
        const auto file = [&](size_t index) { return work.path() / std::to_string(index); };
        for (size_t i = 0; i < operands.size(); ++i) {
            const auto *data = static_cast<const char *>(pointers[i]);
            if (operands[i].role == Role::packed) {
                write_file(work.path() / "weight", {data, weight_bytes});
                write_file(work.path() / "bias", {data + weight_bytes, bias_bytes});
            } else {
                write_file(file(i),
                           {data, data + int64_t{operands[i].elements} * element_bytes(operands[i].type)});
            }
        }
        std::vector<std::string> command = command_;
        command.insert(command.end(),
                       {library, name, std::to_string(context != nullptr ? context->threads : 0),
                        std::to_string(operands.size())});
        std::ranges::transform(shape_values(problem), std::back_inserter(command),
                               [](int64_t value) { return std::to_string(value); });
        const Outcome outcome = run_program(command, work.path());
        if (!outcome.succeeded()) {
            throw std::runtime_error(fmt::format("under the emulator: {}", trimmed(outcome.text)));
        }
        for (size_t i = 0; i < operands.size(); ++i) {
            if (operands[i].is_written()) {
                std::ranges::copy(read_file(file(i)), static_cast<char *>(pointers[i]));
            }
        }
        return static_cast<tw_status>(std::stoi(outcome.text.substr(outcome.text.rfind(' '))));
    };
    return functions;
}

}  // namespace tilewright
