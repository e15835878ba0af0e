// The memory of a network's functions:
//
//     packed:     | stamp | constants that kernels read as they are | each convolution's packed weights |
//     workspace:  | tensors | weights that are packed during the call | each worker's scratch |
#include "compiler/emit/c_block.h"
#include "compiler/emit/network.h"
#include "support/digest.h"

namespace tilewright {
namespace {

using network::Address;
using network::Buffer;
using network::Step;

class NetworkSource {
public:
    NetworkSource(const PlannedNetwork &network, const network::WeightsFile &weights,
                  std::span<const std::vector<std::string>> pipelines)
        : network_(network),
          program_(network.program),
          weights_(weights),
          pipelines_(pipelines),
          prototypes_(network) {
        for (const Step &step : program_.steps) {
            keep_constants(step.tensors);
            if (!program_.packs_ahead(step)) {
                keep_constants(step.weights);
            }
        }
    }

    std::string text() const {
        return "#include <string.h>\n#include \"runtime/weights.h\"\n#include \"runtime/workspace.h\"\n" +
               (network_.is_dynamic() ? shape_reader() + output_shape() : "") + packed_size() + pack_file() +
               pack() + tensor_bytes() + scratch_bytes() + workspace_size() + compute();
    }

private:
    void keep_constants(const std::vector<Address> &addresses) {
        for (const Address &address : addresses) {
            const Buffer &buffer = program_.buffers[address.buffer];
            if (buffer.kind == Buffer::constant && kept_.emplace(buffer.index, kept_end_).second) {
                kept_end_ += round_up(buffer.bytes, network::buffer_alignment);
            }
        }
    }

    const std::string &kernel_of(const Step &step) const {
        return network_.kernels[network_.kernel_of_step[&step - program_.steps.data()]].name;
    }

    // The first argument of a kernel's functions, if it takes a shape, and then `rest`.
    std::string with_shape(Block &block, const Step &step, const Sizes &fields, std::string_view rest) const {
        if (!step.problem.is_dynamic()) {
            return std::string(rest);
        }
        return fmt::format("&(const {}_shape){{{}}}{}{}", kernel_of(step), block.listed(fields),
                           rest.empty() ? "" : ", ", rest);
    }

    // Weights that are packed ahead serve every size, so they are packed for the typical ones.
    Sizes fields_for_packing(const Step &step) const {
        return program_.packs_ahead(step) ? sizes_of(program_.unknowns.typical(step.fields()))
                                          : step.fields();
    }

    std::string packed_bytes(Block &block, const Step &step) const {
        return fmt::format("{}_packed_size({})", kernel_of(step),
                           with_shape(block, step, fields_for_packing(step), ""));
    }

    static void add_checked(Block &block, std::string_view call) {
        block.add("if ((status = {}) != TW_OK) return status;", call);
    }

    void add_packing(Block &block, const Step &step, std::vector<std::string> weights,
                     std::string_view rest) const {
        weights.resize(2, "NULL");
        const std::string arguments = fmt::format("{}, {}", fmt::join(weights, ", "), rest);
        add_checked(block, fmt::format("{}_pack({})", kernel_of(step),
                                       with_shape(block, step, fields_for_packing(step), arguments)));
    }

    std::string shape_reader() const {
        Block block;
        block.add("tw_status status = TW_OK;");
        block.add("int64_t extents[{}];", most_streaming_axes);
        block.add("if (shape == NULL) return TW_NULL_ARGUMENT;");
        for (size_t i = 0; i < prototypes_.fields.size(); ++i) {
            block.add("given[{}] = shape->{};", i, prototypes_.fields[i]);
            block.add("if (given[{}] < 1) return TW_BAD_SIZE;", i);
            block.add("if (given[{}] > {}) return TW_TOO_LARGE;", i, max_axis_extent);
        }
        for (const auto &[holds, status] : program_.unknowns.rules()) {
            block.add("if (!{}) return {};", block(holds), status);
        }
        std::set<std::string> calls;
        for (const Step &step : program_.steps) {
            const std::string call = fmt::format("{}_output_shape({})", kernel_of(step),
                                                 with_shape(block, step, step.fields(), "extents"));
            if (step.problem.is_dynamic() && calls.insert(call).second) {
                add_checked(block, call);
            }
        }
        block.add("return status;");
        return block.after(fmt::format(
            "static tw_status tw_read_shape(const {}_shape *shape, int64_t *given)", network_.name));
    }

    Block opening(std::string_view if_bad) const {
        return function_opening(prototypes_.fields.size(),
                                network_.is_dynamic() ? "tw_read_shape(shape, given)" : "TW_OK", if_bad);
    }

    std::string output_shape() const {
        Block block = opening("status");
        for (size_t i = 0; i < program_.outputs.size(); ++i) {
            const std::string extents =
                "extents" + prototypes_.outputs[i].substr(std::string_view("output").size());
            block.add("if ({} == NULL) return TW_NULL_ARGUMENT;", extents);
            for (size_t axis = 0; axis < program_.outputs[i].shape.size(); ++axis) {
                block.add("{}[{}] = {};", extents, axis, block(program_.outputs[i].shape[axis]));
            }
        }
        block.add("return TW_OK;");
        return block.after(prototypes_.output_shape);
    }

    std::string packed_size() const {
        Block block = opening("0");
        block.add("size_t bytes = {};", kept_end_);
        for (const Step &step : program_.steps) {
            if (program_.packs_ahead(step)) {
                block.add("bytes += {};", packed_bytes(block, step));
            }
        }
        block.add("return bytes;");
        return block.after(prototypes_.packed_size);
    }

    std::string pack_file() const {
        Block block;
        block.add("tw_status status = TW_OK;");
        for (const auto &[constant, offset] : kept_) {
            block.add("memcpy(packed + {}, file + {}, {});", offset, weights_.starts[constant],
                      program_.constants[constant].bytes().size());
        }
        block.add("packed += {};", kept_end_);
        for (const Step &step : program_.steps) {
            if (!program_.packs_ahead(step)) {
                continue;
            }
            std::vector<std::string> weights;
            weights.reserve(step.weights.size());
            for (const auto &[buffer, offset] : step.weights) {
                weights.push_back(fmt::format("(const void *)(file + {})",
                                              offset + weights_.starts[program_.buffers[buffer].index]));
            }
            add_packing(block, step, weights, "packed, context");
            block.add("packed += {};", packed_bytes(block, step));
        }
        block.add("return status;");
        return block.after(
            "static tw_status tw_pack_file(const char *file, char *packed, const tw_context *context)");
    }

    std::string stamp() const {
        std::string recipes = weights_.header;
        for (const Kernel &kernel : network_.kernels) {
            recipes += kernel.recipe();
        }
        return fmt::format("0x{}u", digest_of(recipes));
    }

    std::string pack() const {
        Block block = opening("status");
        block.add("const tw_weights_file file = {{{}, {}, 0x{}u, {}, tw_pack_file}};", weights_.bytes,
                  weights_.header.size(), digest_of(weights_.header), stamp());
        block.add("return tw_pack_weights(&file, weights, bytes, packed, context);");
        return block.after(prototypes_.pack);
    }

    std::string tensor_bytes() const {
        Block block;
        block.add("int64_t most = 0;");
        for (const Step &step : program_.steps) {
            if (!step.weights.empty() && !program_.packs_ahead(step)) {
                block.add("most = tw_greater(most, (int64_t){});", packed_bytes(block, step));
            }
        }
        block.add("return (size_t)({} + most);", block(program_.workspace_bytes));
        return block.after("static size_t tw_tensor_bytes(const int64_t *given)");
    }

    std::string scratch_bytes() const {
        Block block;
        std::set<std::string> calls;
        for (size_t i = 0; i < program_.steps.size(); ++i) {
            for (const std::string &symbol : pipelines_[network_.kernel_of_step[i]]) {
                calls.insert(fmt::format("{}_scratch((const int64_t[]){{{}0}})", symbol,
                                         block.listed(program_.steps[i].fields())));
            }
        }
        block.add("int64_t most = 0;");
        for (const std::string &call : calls) {
            block.add("most = tw_greater(most, {});", call);
        }
        block.add("return (size_t)most;");
        return block.after("static size_t tw_scratch_bytes(const int64_t *given)");
    }

    std::string workspace_size() const {
        Block block = opening("0");
        block.add("return tw_workspace_size(tw_tensor_bytes(given), tw_scratch_bytes(given), context);");
        return block.after(prototypes_.workspace_size);
    }

    std::vector<std::string> pointers(Block &block, const std::vector<Address> &addresses) const {
        std::vector<std::string> texts;
        for (const auto &[index, offset] : addresses) {
            const Buffer &buffer = program_.buffers[index];
            const std::string base = buffer.kind == Buffer::input      ? prototypes_.inputs[buffer.index]
                                     : buffer.kind == Buffer::output   ? prototypes_.outputs[buffer.index]
                                     : buffer.kind == Buffer::constant ? "packed"
                                                                       : "workspace";
            const Size start = buffer.kind == Buffer::constant ? Size(kept_.at(buffer.index)) : buffer.offset;
            texts.push_back(fmt::format("(void *)((char *){} + {})", base, block(start + offset)));
        }
        return texts;
    }

    std::string compute() const {
        Block block = opening("status");
        const auto add_checks = [&](const std::vector<std::string> &names) {
            for (const std::string &name : names) {
                block.add("if ({} == NULL) return TW_NULL_ARGUMENT;", name);
                block.add("if ((uintptr_t){0} % sizeof *{0} != 0) return TW_MISALIGNED;", name);
            }
        };
        add_checks(prototypes_.inputs);
        add_checks(prototypes_.outputs);
        add_checked(block, fmt::format("tw_check_stamp(packed, {})", stamp()));
        block.add("tw_workspace opened;");
        add_checked(block,
                    "tw_open_workspace(&opened, workspace, tw_tensor_bytes(given), tw_scratch_bytes(given), "
                    "context)");
        block.add("const char *next_packed = (const char *)packed + {};", kept_end_);
        block.add("void *repacked = (char *)workspace + {};", block(program_.workspace_bytes));
        for (const Step &step : program_.steps) {
            std::vector<std::string> arguments = pointers(block, step.tensors);
            if (program_.packs_ahead(step)) {
                arguments.insert(arguments.begin() + 1, "next_packed");
            } else if (!step.weights.empty()) {
                add_packing(block, step, pointers(block, step.weights), "repacked, &opened.context");
                arguments.insert(arguments.begin() + 1, "repacked");
            }
            const std::string rest = fmt::format("{}, &opened.context", fmt::join(arguments, ", "));
            add_checked(block,
                        fmt::format("{}({})", kernel_of(step), with_shape(block, step, step.fields(), rest)));
            if (program_.packs_ahead(step)) {
                block.add("next_packed += {};", packed_bytes(block, step));
            }
        }
        block.add("return TW_OK;");
        return block.after(prototypes_.compute);
    }

    const PlannedNetwork &network_;
    const network::Program &program_;
    const network::WeightsFile &weights_;
    std::span<const std::vector<std::string>> pipelines_;
    NetworkPrototypes prototypes_;
    std::map<int, int64_t> kept_;  // Where each constant that a call reads lies in the packed weights.
    int64_t kept_end_ = network::buffer_alignment;
};

}  // namespace

std::string network_source(const PlannedNetwork &network, const network::WeightsFile &weights,
                           std::span<const std::vector<std::string>> pipelines) {
    return NetworkSource(network, weights, pipelines).text();
}

}  // namespace tilewright
