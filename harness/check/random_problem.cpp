#include "harness/check/random_problem.h"

#include <algorithm>

#include "harness/check/ops/ops.h"
#include "problem/shapes.h"
#include "problem/text.h"
#include "problem/validate.h"

namespace tilewright {
namespace {

using Words = std::vector<std::string>;

// The `key=value` without the entry that has this many after it, unless that is its only one.
std::string without_entry(std::string_view word, size_t after) {
    const size_t value = word.find('=') + 1;
    const bool is_numbers = word.find_first_of("-?0123456789", value) == value;
    const std::vector<std::string_view> all = entries_of(word.substr(value), is_numbers ? ",x" : ",");
    Words entries(all.begin(), all.end());
    if (entries.size() > std::max<size_t>(after, 1)) {
        entries.erase(entries.end() - 1 - static_cast<ptrdiff_t>(after));
    }
    return std::string(word.substr(0, value)) + joined(entries);
}

// The problem's text without a key, without the last entry of one, or without an axis.
Words shorter_texts(const Problem &problem) {
    const std::string text = to_text(problem);
    const std::vector<std::string_view> all = split(text, " ");
    const Words words(all.begin(), all.end());
    Words texts = {to_text(typical(problem))};
    for (size_t i = 2; i < words.size(); ++i) {
        for (const std::string &shorter : {std::string(), without_entry(words[i], 0)}) {
            Words changed = words;
            changed[i] = shorter;
            texts.push_back(joined(changed, " "));
        }
    }
    for (size_t after = 0; after < problem->input.size(); ++after) {
        Words changed = words;
        for (std::string &word : std::span(changed).subspan(1)) {
            word = word.find("steps=") == std::string::npos ? without_entry(word, after) : word;
        }
        texts.push_back(joined(changed, " "));
    }
    return texts;
}

// To the least, halfway there, and one step.
Shape lessened(int64_t value, int64_t least) {
    return {least, (value + least) / 2, value - (value > least ? 1 : 0) + (value < least ? 1 : 0)};
}

// A convolution's channels must change together.
void add_fewer_channels(const Convolution &convolution, std::vector<Problem> &all) {
    const std::array sizes = {convolution.groups, convolution.weight[0] / convolution.groups,
                              convolution.weight[1]};
    for (size_t which = 0; which < sizes.size(); ++which) {
        for (const int64_t value : lessened(sizes[which], 1)) {
            std::array fewer = sizes;
            fewer[which] = value;
            const auto [groups, rows, columns] = fewer;
            Convolution changed = convolution;
            changed.groups = groups;
            changed.weight[0] = groups * rows;
            changed.weight[1] = columns;
            changed.input[1] = groups * (changed.kind == Convolution::transpose ? rows : columns);
            all.emplace_back(changed);
        }
    }
}

// Many are invalid, or the same as the problem.
std::vector<Problem> simpler_problems(const Problem &problem) {
    std::vector<Problem> all;
    for (const std::string &text : shorter_texts(problem)) {
        std::ignore = is_accepted([&] { all.push_back(parse_problem(text)); });
    }
    if (const auto *convolution = problem.as<Convolution>()) {
        add_fewer_channels(*convolution, all);
    }
    Problem changed = problem;
    for (const Number &number : numbers_of(changed)) {
        const int64_t own = *number.value;
        // Strides that are merely smaller are no simpler.
        for (const int64_t value : number.name.find("_stride_") == std::string::npos
                                       ? lessened(own, std::max<int64_t>(number.least, 0))
                                       : Shape{}) {
            *number.value = value;
            all.push_back(changed);
        }
        *number.value = own;
    }
    return all;
}

bool is_valid(const Problem &problem) {
    return is_accepted([&] { validate(problem, max_flat_elements); });
}

int64_t weight_count(const Problem &problem) {
    return problem.as<Convolution>() != nullptr ? element_count(problem.get<Convolution>().weight) : 0;
}

double work_of(const Problem &problem) {
    return problem->flops() / 16 +
           static_cast<double>(element_count(problem->input) + element_count(output_shape(problem)) +
                               weight_count(problem));
}

// The batch and the extents; those and the channels; or any of the numbers.
void make_some_dynamic(Op &op, Dice &dice) {
    const int64_t kind = dice.between(0, 2);
    for (const Number &number : numbers_of(op)) {
        const auto &[key, index] = number.slot;
        const bool is_channels = key == "weight" ? index < 2 : key == "input" && index == 1;
        if (kind == 2 ? dice.between(0, 2) > 0 : is_channels ? kind == 1 : key == "input") {
            op.dynamic[number.slot] = true;
        }
    }
}

// Sets the dynamic channels and groups so that they agree, if the known ones allow it.
void draw_channels(Convolution &op, Dice &dice, int64_t most) {
    const auto set = [&](int64_t &number, int64_t value) {
        return number = is_dynamic(op, number) ? value : number;
    };
    const int64_t groups = set(op.groups, dice.mostly_one(most));
    const int64_t rows = set(op.weight[0], groups * dice.size(most));
    const int64_t columns = set(op.weight[1], dice.size(most));
    const bool transposed = op.kind == Convolution::transpose;
    const int64_t channels = set(op.input[1], transposed ? rows : columns * groups);
    set(op.weight[op.linked_weight_axis()], transposed ? channels : channels / groups);
}

// Sets the dynamic extents of the keys and values so that they agree with the others.
void match_extents(Attention &op) {
    const auto match = [&](int64_t &one, int64_t &other) {
        if (is_dynamic(op, one)) {
            one = other;
        } else if (is_dynamic(op, other)) {
            other = one;
        }
    };
    const size_t rows = op.input.size() - 2;
    for (size_t axis = 0; axis < rows; ++axis) {
        for (Shape *shape : {&op.key, &op.value}) {
            if (op.input[axis] % std::max<int64_t>((*shape)[axis], 1) != 0) {
                match((*shape)[axis], op.input[axis]);
            }
        }
    }
    match(op.value[rows], op.key[rows]);
    match(op.key.back(), op.input.back());
}

}  // namespace

std::vector<Problem> other_sizes(const Problem &problem, Dice &dice, size_t count) {
    constexpr int64_t attempts = 400;
    constexpr int64_t largest = 70;
    const double most_work = std::max(3e5, 4 * static_cast<double>(weight_count(problem)));
    std::vector<Problem> found;
    for (int64_t attempt = 0; attempt < attempts && found.size() < count && problem->is_dynamic();
         ++attempt) {
        const int64_t most = found.empty() ? 1 + attempt / 4 : largest;
        Problem other = problem;
        auto *convolution = other.as<Convolution>();
        for (const Number &number : dynamic_numbers(other)) {
            // Strides that suit the typical extents suit smaller ones too, and few others do.
            if (number.name.find("_stride_") != std::string::npos && dice.between(0, 3) > 0) {
                continue;
            }
            const int64_t least = std::max<int64_t>(number.least, dice.between(0, 5) == 0 ? -2 : 0);
            const bool is_extent =
                number.slot.key == "key" ||
                (number.slot.key == "input" && (number.slot.index > 0 || convolution == nullptr));
            *number.value = least + dice.size(is_extent ? most : std::min<int64_t>(most, 5)) - 1;
            other->dynamic[number.slot] = true;
        }
        if (convolution != nullptr) {
            draw_channels(*convolution, dice, most);
        }
        if (auto *attention = other.as<Attention>()) {
            match_extents(*attention);
        }
        // Nothing can be taken from an axis that is empty.
        const bool is_hollow = other.as<Indexing>() != nullptr && std::ranges::count(other->input, 0) > 0;
        if (!is_hollow && is_valid(other) && work_of(other) <= most_work) {
            found.push_back(other);
        }
    }
    return found;
}

Problem random_problem(Dice &dice, const DrawLimits &limits) {
    std::vector<Problem> blanks = blank_problems();
    std::erase_if(blanks, [&](const Problem &blank) {
        return !limits.has_network_steps && blank.as<Convolution>() == nullptr && blank.as<Pad>() == nullptr;
    });
    const Problem &blank = blanks[dice.between(0, std::ssize(blanks) - 1)];
    for (;;) {
        Problem problem = blank;
        problem->dtype = dice.up_to(DataType::bf16);
        problem->layout = dice.up_to(Layout::ascend);
        std::visit([&](auto &op) { draw(op, dice, limits); }, problem);
        if (limits.has_dynamic_sizes && dice.between(0, 3) == 0) {
            make_some_dynamic(problem, dice);
        }
        if (is_valid(problem) && work_of(problem) <= limits.work) {
            return problem;
        }
    }
}

Problem shrunk(Problem problem, const std::function<bool(const Problem &)> &fails) {
    for (Problem before; std::exchange(before, problem) != problem;) {
        std::vector<Problem> simpler = simpler_problems(problem);
        for (size_t i = 0; i < simpler.size(); ++i) {
            if (simpler[i] != problem && is_valid(simpler[i]) && fails(simpler[i])) {
                problem = simpler[i];
                simpler = simpler_problems(problem);
            }
        }
    }
    return problem;
}

}  // namespace tilewright
