#include <cstring>
#include <regex>

#include "cli/console.h"
#include "cli/model_request.h"
#include "cli/runnable.h"
#include "cli/verbs.h"
#include "harness/check/network_call.h"
#include "harness/check/tensor_file.h"
#include "harness/measure/timing.h"
#include "problem/text.h"
#include "support/processes.h"

namespace tilewright {
namespace {

using network::Argument;

// Each word is NAME=FILE, or a file for the first tensor that has none yet. A file with `=` in its name is
// written as ./a=b, so that a wrong NAME is not taken for part of one.
std::vector<std::string> files_for(std::string_view flag, const std::vector<std::string> &words,
                                   const std::vector<Argument> &tensors) {
    std::vector<std::string> files(tensors.size());
    std::vector<std::string> unnamed;
    for (const std::string &word : words) {
        const size_t equals = word.find('=');
        const auto named = std::ranges::find(tensors, word.substr(0, equals), &Argument::name);
        if (equals != std::string::npos && named != tensors.end()) {
            files[named - tensors.begin()] = word.substr(equals + 1);
        } else if (word.find('/') <= equals) {
            unnamed.push_back(word);
        }
    }
    if (words.size() != tensors.size() || std::ranges::count(files, "") != std::ssize(unnamed)) {
        std::string names;
        for (const Argument &tensor : tensors) {
            names += fmt::format(" {} {}=FILE", flag, tensor.name);
        }
        refuse("give{}", names);
    }
    for (const std::string &file : unnamed) {
        *std::ranges::find(files, "") = file;
    }
    return files;
}

// A size is that of the first NumPy file to show it, and else the typical one.
Shape sizes_from(const std::vector<std::string> &files, const network::Program &program) {
    Shape sizes = program.unknowns.typical_values();
    for (size_t i = sizes.empty() ? 0 : files.size(); i-- > 0;) {
        const TensorFile file = read_tensor_file(files[i]);
        const auto *array = std::get_if<NpyArray>(&file);
        const Sizes &shape = program.inputs[i].shape;
        for (size_t axis = 0; array != nullptr && axis < std::min(shape.size(), array->shape.size());
             ++axis) {
            if (const std::optional<int64_t> field = network::Unknowns::index_of(shape[axis])) {
                sizes[*field] = array->shape[axis];
            }
        }
    }
    return sizes;
}

// A floating tensor takes any numbers, and rounds them. Any other must come in its own type.
std::string read_input(const std::string &path, const Shape &shape, DataType type) {
    TensorFile file = read_tensor_file(path);
    auto *array = std::get_if<NpyArray>(&file);
    std::string &own = array != nullptr ? array->bytes : std::get<std::string>(file);
    if (array != nullptr ? array->shape == shape && array->type == npy_type(type)
                         : std::ssize(own) == saturating_product(shape) * element_bytes(type)) {
        return std::move(own);
    }
    if (is_floating(type) && !shape.empty()) {
        const Storage storage = Storage::of_tensor(shape, Layout::channels_first, type);
        std::string bytes(storage.bytes(), '\0');
        storage.store(read_tensor(path, storage), std::as_writable_bytes(std::span(bytes)));
        return bytes;
    }
    refuse("{}: must hold {} elements of {}", printable(path), shape.empty() ? "scalar" : shape_text(shape),
           word_for(type, dtype_words));
}

// Shows a bar once the call has taken a second, and cancels it if the tool is interrupted.
std::vector<network::Array> run_with_bar(const LoadedNetwork &loaded,
                                         const std::vector<std::string> &inputs) {
    double next_bar = now_seconds() + 1;
    tw_context context = context_with_threads(0);
    context.user = &next_bar;
    context.progress = [](void *user, double done) {
        if (double &next = *static_cast<double *>(user); now_seconds() >= next) {
            show_progress(static_cast<size_t>(100 * done), 100, "running");
            next = now_seconds() + 0.1;
        }
        try {
            throw_if_interrupted();
        } catch (const Interrupted &) {
            return 1;  // No exception may pass through the network's C.
        }
        return 0;
    };
    try {
        std::vector<network::Array> outputs = loaded.run(inputs, Guard::after, &context);
        show_status("");
        return outputs;
    } catch (const std::runtime_error &) {
        show_status("");
        throw_if_interrupted();
        throw;
    }
}

}  // namespace

ExitStatus run_model_run(const Request &request, const RunFlags &flags) {
    if (!(flags.grad_output + flags.weight + flags.bias + flags.grad_bias + flags.second_output +
          flags.expect)
             .empty() ||
        !flags.operands.empty()) {
        refuse("--model: run takes only --input and --output for a network's tensors");
    }
    const std::unique_ptr<Emulator> emulator = emulator_for(request);
    Request shaped = request;
    std::vector<std::string> input_words;
    static const std::regex shape_pattern(R"((.*=)?(\?[0-9]*|[0-9]+)([x,](\?[0-9]*|[0-9]+))*)");
    for (const std::string &word : flags.inputs) {
        (word.size() < 1000 && std::regex_match(word, shape_pattern) ? shaped.model.shapes : input_words)
            .push_back(word);
    }
    const PlannedNetwork network = plan_model(request, lower_model(shaped), "network");
    const network::Program &program = network.program;
    const std::vector<std::string> input_files = files_for("--input", input_words, program.inputs);
    const std::vector<std::string> output_files = files_for("--output", flags.outputs, program.outputs);
    std::ranges::for_each(output_files, require_writable);

    const Shape sizes = sizes_from(input_files, program);
    const auto shape_of = [&](const Argument &tensor) { return network::value_at(tensor.shape, sizes); };
    std::vector<std::string> inputs;
    for (size_t i = 0; i < input_files.size(); ++i) {
        const Argument &input = program.inputs[i];
        inputs.push_back(refusing_at("--input " + input.name, [&] {
            return read_input(input_files[i], shape_of(input), input.type);
        }));
    }
    LoadedNetwork loaded(network, request.generation_options(), sizes, emulator.get());
    if (program.finds_sizes()) {
        loaded.make_room_for(inputs);
    }
    const std::vector<network::Array> outputs = run_with_bar(loaded, inputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
        const Argument &output = program.outputs[i];
        const bool is_npy = lowercase(output_files[i]).ends_with(".npy");
        const std::string bytes(outputs[i].bytes());
        replace_file(output_files[i],
                     is_npy ? npy_bytes({outputs[i].shape(), npy_type(output.type), bytes}) : bytes);
    }
    return exit_success;
}

}  // namespace tilewright
