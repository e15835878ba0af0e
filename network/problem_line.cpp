#include "network/problem_line.h"

#include "problem/dynamic.h"
#include "problem/text.h"

namespace tilewright::network {
namespace {

// These say where elements lie, which is for lowering to choose.
constexpr auto placing_keys =
    std::to_array<std::string_view>({"layout", "output_layout", "input_strides", "key_strides",
                                     "value_strides", "output_strides", "input_within", "output_within"});

std::string keys_text(std::string_view op, const WrittenKeys &keys) {
    std::string text;
    for (const auto &[key, value] : keys) {
        if (std::ranges::count(placing_keys, key) > 0) {
            refuse("{} takes no key '{}' in a network, which chooses where its tensors lie", op, key);
        }
        if (key.empty() || key.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") != std::string_view::npos) {
            refuse("{} takes no key '{}'", op, excerpt(key));
        }
        if (value.find('=') != std::string_view::npos) {
            refuse("a value may not hold another key");
        }
        if (value.find('?') != std::string_view::npos) {
            refuse("a network has no '?'; declare a size, and name it in braces");
        }
        text += fmt::format(" {}={}", key, value);
    }
    return text;
}

}  // namespace

SizedProblem read_problem(const Problem &blank, const WrittenKeys &keys, const std::vector<Id> &arguments,
                          Graph &graph) {
    // While the keys are read, each formula is held as a mark that gives its place in this list.
    Sizes formulas;
    const auto mark = [&](Size size) -> int64_t {
        return size.is_known() ? int64_t{size}
                               : (formulas.push_back(size), largest_number + std::ssize(formulas));
    };
    std::vector<GivenTensor> given;
    for (const Id argument : arguments) {
        GivenTensor &tensor = given.emplace_back(GivenTensor{{}, graph[argument].type});
        std::ranges::transform(graph[argument].shape, std::back_inserter(tensor.shape), mark);
    }
    SizedProblem sized = {blank};
    read_keys(
        keys_text(blank->name(), keys), sized.problem,
        [&](std::string_view word) { return mark(canonical(graph.unknowns.parse(word))); }, given);
    for (const Number &number : numbers_of(sized.problem)) {
        if (is_mark(*number.value)) {
            sized.set(*number.value, formulas.at(*number.value - largest_number - 1), graph.unknowns);
        }
    }

    if (const Node &source = graph[arguments[0]]; sized.problem->dtype != source.type) {
        refuse("{}: {} is {}; cast it first", key_text(sized.problem, "dtype"), source.name,
               word_for(source.type, dtype_words));
    }
    if (auto *convolution = sized.problem.as<Convolution>();
        convolution != nullptr && !convolution->is_gradient() && !keys.contains("bias")) {
        const auto &[type, input_zero_point, weight_zero_point, range] = convolution->quantisation;
        const size_t others =
            convolution->fusion.operand_count() + (input_zero_point ? 0 : 1) + (weight_zero_point ? 0 : 1);
        convolution->bias = arguments.size() > 2 + others ? Bias::tensor_type : Bias::none;
    }
    return sized;
}

}  // namespace tilewright::network
