#include <algorithm>

#include "cli/verbs.h"
#include "harness/check/tensor_file.h"
#include "problem/layout.h"
#include "problem/validate.h"
#include "problem/vocabulary.h"

namespace tilewright {
namespace {

Layout layout_named(std::string_view flag, const std::string &word, bool is_weight) {
    const Layout layout = value_for(word, layout_words, fmt::format("{} layout", flag));
    if (is_weight && layout == Layout::channels_last) {
        refuse("{} channels_last: weights are in PyTorch's order (channels_first) or ascend", flag);
    }
    return layout;
}

// A .npy file tells its logical shape unless that is blocked. It keeps its type if that is one of ours, and
// otherwise becomes f32.
std::pair<Shape, DataType> logical_form(const ConvertFlags &flags, Layout from) {
    TensorFile file = read_tensor_file(flags.input);
    const bool self_describing = std::holds_alternative<NpyArray>(file);
    if (flags.shape.empty() && (!self_describing || from == Layout::ascend)) {
        refuse("--shape is required: {} does not tell the logical shape",
               self_describing ? "a blocked tensor" : "a raw file");
    }
    if (flags.dtype.empty() && !self_describing) {
        refuse("--dtype is required: a raw file does not tell its type");
    }
    NpyArray array = self_describing ? std::get<NpyArray>(std::move(file)) : NpyArray{};
    if (from == Layout::channels_last && array.shape.size() >= 3) {
        std::rotate(array.shape.begin() + 1, array.shape.end() - 1, array.shape.end());
    }
    return {flags.shape.empty() ? array.shape
                                : refusing_at("--shape", [&] { return parse_integers(flags.shape); }),
            flags.dtype.empty() ? type_of_bits(array.type).value_or(DataType::f32)
                                : value_for(flags.dtype, dtype_words, "--dtype")};
}

}  // namespace

ExitStatus run_convert(const Request & /*request*/, const ConvertFlags &flags) {
    const Layout from = layout_named("--from", flags.from, flags.is_weight);
    const Layout to = layout_named("--to", flags.to, flags.is_weight);
    const std::pair<Shape, DataType> form = logical_form(flags, from);
    const Shape &shape = form.first;
    if (shape.size() < 3 || shape.size() > 5 || std::ranges::min(shape) < 1 ||
        tensor_layout(sizes_of(shape), Layout::ascend, form.second).elements > max_tensor_elements) {
        refuse("the shape {} needs 3 to 5 positive extents, and at most {} elements",
               excerpt(shape_text(shape)), max_tensor_elements);
    }
    if (flags.groups < 1 || shape[0] % flags.groups != 0) {
        refuse("--groups {}: does not divide the weight's first axis, {}", flags.groups, shape[0]);
    }
    const auto storage = [&](Layout layout) {
        return flags.is_weight ? Storage::of_weight(shape, flags.groups, layout, form.second)
                               : Storage::of_tensor(shape, layout, form.second);
    };
    replace_file(flags.output,
                 tensor_file_bytes(flags.output, read_tensor(flags.input, storage(from)), storage(to)));
    return exit_success;
}

}  // namespace tilewright
