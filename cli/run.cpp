#include <algorithm>
#include <optional>

#include <fmt/ranges.h>

#include "cli/runnable.h"
#include "cli/verbs.h"
#include "harness/check/memory_need.h"
#include "harness/check/tensor_file.h"
#include "support/words.h"

namespace tilewright {
namespace {

Tensor read_operand(std::string_view flag, const std::string &path, const std::optional<Storage> &storage,
                    Overflow overflow = Overflow::is_refused) {
    if (path.empty() == storage.has_value()) {
        refuse(
            "{} {}", flag,
            storage ? "FILE is required for this problem" : "is given, but the problem has no such tensor");
    }
    return storage ? refusing_at(flag, [&] { return read_tensor(path, *storage, overflow); }) : Tensor{};
}

std::vector<Tensor> read_others(const std::vector<std::string> &paths, const std::vector<Storage> &storages) {
    if (paths.size() != storages.size()) {
        refuse("--operand is given {}, but the problem has {}", counted(std::ssize(paths), "time"),
               counted(std::ssize(storages), "such tensor"));
    }
    std::vector<Tensor> tensors(paths.size());
    std::ranges::transform(paths, storages, tensors.begin(),
                           [](const std::string &path, const Storage &storage) {
                               return read_operand("--operand", path, storage);
                           });
    return tensors;
}

Operands read_operands(const RunFlags &flags, const Problem &problem, const Storages &storages) {
    if (problem->is_weight_gradient()) {
        read_operand("--weight", flags.weight, std::nullopt);
        return {read_operand("--input", flags.input, storages.source),
                read_operand("--grad-output", flags.grad_output, storages.weight),
                read_operand("--bias", flags.bias, std::nullopt), read_others(flags.operands, {})};
    }
    // For an op that reads one tensor, the two flags mean the same.
    if (!flags.input.empty() && !flags.grad_output.empty()) {
        refuse("--grad-output: only conv_grad_weight takes both it and --input");
    }
    return {read_operand(flags.grad_output.empty() ? "--input" : "--grad-output",
                         flags.input + flags.grad_output, storages.source),
            read_operand("--weight", flags.weight, storages.weight),
            read_operand("--bias", flags.bias, storages.bias), read_others(flags.operands, storages.others)};
}

ExitStatus report(const Comparison &comparison, const std::string &file) {
    if (comparison.worst_index.empty()) {
        fmt::print("all {} elements equal {}\n", comparison.compared, printable(file));
        return exit_success;
    }
    fmt::print(
        "{} of {} elements differ from {} by more than rounding explains\n"
        "worst element [{}]: {} here, {} expected ({:.3g} of its bound)\n",
        comparison.failures, comparison.compared, printable(file), fmt::join(comparison.worst_index, ", "),
        element_text(comparison.worst_value), element_text(comparison.worst_expected),
        comparison.worst_share);
    return comparison.failures == 0 ? exit_success : exit_failure;
}

}  // namespace

ExitStatus run_run(const Request &request, const RunFlags &flags) {
    const std::vector<ListEntry> entries = request.entries();
    if (entries.size() != 1) {
        refuse("run takes one problem, and {} holds {}", printable(request.list_file), entries.size());
    }
    if (flags.output.empty() && flags.expect.empty()) {
        refuse("give --output FILE, --expect FILE or both");
    }
    require_memory(entries, flags.expect.empty() ? copies_to_run : copies_to_run_and_compare);
    const Problem &problem = entries.front().problem;
    const Storages storages(problem);
    Operands operands = read_operands(flags, problem, storages);
    operands.weight_zero_point =
        read_operand("--weight-zero-point", flags.weight_zero_point, storages.weight_zero_point);
    if (!flags.grad_bias.empty() && !(storages.second_result && problem->is_weight_gradient())) {
        refuse("--grad-bias is given, but the problem has no such tensor");
    }
    if (!flags.second_output.empty() && (!storages.second_result || problem->is_weight_gradient())) {
        refuse("--second-output is given, but the problem has no such tensor");
    }
    const std::string second_file = flags.grad_bias + flags.second_output;
    require_writable(flags.output);
    require_writable(second_file);
    const Tensor expected =
        flags.expect.empty() ? Tensor{}
                             : read_operand("--expect", flags.expect, storages.result, Overflow::is_infinite);

    const Kernel kernel = request.kernels(entries, "kernel").front();
    const RunnableKernels runnable({&kernel, 1}, request);
    const KernelCall call(problem, runnable.load(0, problem), operands);
    call.run();
    const Tensor result = call.result();
    if (!flags.output.empty()) {
        replace_file(flags.output, tensor_file_bytes(flags.output, result, storages.result));
    }
    if (const std::optional<Tensor> second = call.second_result();
        second && storages.second_result && !second_file.empty()) {
        replace_file(second_file, tensor_file_bytes(second_file, *second, *storages.second_result));
    }
    if (flags.expect.empty()) {
        return exit_success;
    }
    const Tolerance tolerance =
        tolerance_on(problem, operands, DataKind::any, runnable.promise(0).on_normal_data);
    return report(
        compare_results(result, expected, Reference(problem, operands), problem->result_type(), tolerance),
        flags.expect);
}

}  // namespace tilewright
