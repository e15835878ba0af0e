#include "network/reader.h"

#include <charconv>
#include <cmath>
#include <utility>

#include <fmt/ranges.h>

#include "network/nodes.h"
#include "network/problem_line.h"
#include "problem/keys.h"
#include "problem/list.h"
#include "problem/steps_text.h"
#include "problem/text.h"
#include "support/input.h"

namespace tilewright::network {
namespace {

constexpr size_t longest_name = 200;
constexpr size_t most_ports = 64;

bool is_number(std::string_view word) {
    return word.find_first_of("+-.0123456789") == 0 || word == "inf" || word == "nan";
}

// No name can end a C comment, or break a line.
void check_name(std::string_view name) {
    const auto is_allowed = [](unsigned char c) {
        return (c < 128 && std::isalnum(c) != 0) || c == '_' || c == '.' || c == '/' || c == ':';
    };
    if (name.empty() || name.size() > longest_name || is_number(name) ||
        !std::ranges::all_of(name, is_allowed)) {
        refuse("'{}' is no name: use up to {} letters, digits and _ . / : and do not start as a number does",
               excerpt(name), longest_name);
    }
}

// Turns each %XX into the byte that it stands for.
std::string unescaped(std::string_view text) {
    const std::vector<std::string_view> pieces = split(text, "%");
    std::string bytes(pieces.front());
    for (const std::string_view piece : std::span(pieces).subspan(1)) {
        const std::string_view digits = piece.substr(0, 2);
        uint8_t byte = 0;
        if (std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16).ptr - piece.data() != 2) {
            refuse("'%{}': a % needs two hexadecimal digits; write %25 for itself", excerpt(digits));
        }
        bytes.append(1, static_cast<char>(byte)).append(piece.substr(2));
    }
    return bytes;
}

// What follows the `=` of a line: `OP(ARGUMENT, ...) key=value ...`.
class Definition {
public:
    explicit Definition(std::string_view text) : op(text.substr(0, text.find_first_of("( \t"))) {
        text = trimmed(text.substr(op.size()));
        if (text.starts_with('(')) {
            const size_t end = text.find(')');
            if (end == std::string_view::npos) {
                refuse("the arguments have no closing bracket");
            }
            std::ranges::transform(split(text.substr(1, end - 1), ","), std::back_inserter(arguments),
                                   trimmed);
            text.remove_prefix(end + 1);
        }
        for (const std::string_view pair : split(text, " \t")) {
            const size_t equals = pair.find('=');
            if (!pair.empty() && (equals == std::string_view::npos ||
                                  !keys_.emplace(pair.substr(0, equals), pair.substr(equals + 1)).second)) {
                refuse("'{}': write each key once, as key=value with no blanks", excerpt(pair));
            }
        }
    }

    // Without a default, the key must be there.
    std::string_view take(std::string_view key, std::string_view otherwise = "") {
        const auto entry = keys_.extract(key);
        if (entry.empty() && otherwise.empty()) {
            refuse("the key '{}' is missing", key);
        }
        return entry.empty() ? otherwise : entry.mapped();
    }

    // It is empty if the key is not there.
    WrittenKeys take_only(std::string_view key) {
        WrittenKeys taken;
        taken.insert(keys_.extract(key));
        return taken;
    }

    WrittenKeys take_all() { return std::exchange(keys_, {}); }

    void refuse_leftovers() const {
        if (!keys_.empty()) {
            refuse("{} takes no key '{}'", op, excerpt(keys_.begin()->first));
        }
    }

    std::string_view op;
    std::vector<std::string_view> arguments;

private:
    WrittenKeys keys_;
};

class Reader {
public:
    Reader(const Weights &weights, int version) : weights_(weights), version_(version) {}

    void read_line(std::string_view line) {
        if (version_ > 1 && trimmed(line.substr(0, line.find('"'))) == "metadata") {
            read_metadata(split(line, "\""));
            return;
        }
        const size_t equals = line.find('=');
        if (equals == std::string_view::npos) {
            if (!line.starts_with("output ") && !line.starts_with("output\t")) {
                refuse("expected 'NAME = OP(...)' or 'output NAME'");
            }
            const std::string_view name = trimmed(line.substr(line.find_first_of(" \t")));
            add_port(graph_.outputs, name, find(name));
            return;
        }
        std::vector<std::string_view> names = split(line.substr(0, equals), ",");
        for (std::string_view &each : names) {
            each = trimmed(each);
            check_name(each);
        }
        const std::string_view name = names.front();
        refusing_at(name, [&] {
            Definition definition(trimmed(line.substr(equals + 1)));
            const auto blank = std::ranges::find(blank_problems(), definition.op,
                                                 [](const Problem &one) { return one->name(); });
            if (blank != blank_problems().end()) {
                name_results(names, problem(name, *blank, definition.take_all(), definition));
            } else if (names.size() > 1) {
                refuse("{} cannot give {}", excerpt(definition.op), counted(std::ssize(names), "result"));
            } else if (definition.op == "size") {
                inputs_of(definition, 0, 0);
                graph_.unknowns.declare(name, parse_integer(definition.take("typical")));
            } else if (definition.op == "formula") {
                inputs_of(definition, 0, 0);
                graph_.unknowns.define(name, definition.take("value"));
            } else if (definition.op == "find") {
                find_size(name, definition);
            } else if (definition.op == "require") {
                inputs_of(definition, 0, 0);
                require_positive(definition.take("positive"));
            } else {
                name_results(names, {define(name, definition)});
            }
            definition.refuse_leftovers();
            graph_.rule_origins.resize(graph_.unknowns.rules().size(),
                                       {std::string(name), std::string(definition.op)});
        });
        if (graph_.size() > most_nodes) {
            refuse("a network has at most {} nodes", most_nodes);
        }
    }

    Graph finish() {
        if (graph_.outputs.empty()) {
            refuse("the network has no output");
        }
        for (int64_t index = 0; index < graph_.unknowns.count(); ++index) {
            const auto has_it = [&](const Port &input) {
                return std::ranges::any_of(graph_[input.id].shape,
                                           [&](Size size) { return size.is_same_as(Unknowns::size(index)); });
            };
            if (!graph_.unknowns.is_capacity(index) && std::ranges::none_of(graph_.inputs, has_it)) {
                refuse("the size {} is no input's extent", graph_.unknowns.text(Unknowns::size(index)));
            }
        }
        graph_.tidy();
        return std::move(graph_);
    }

private:
    // The parts are those between the line's quotes.
    void read_metadata(const std::vector<std::string_view> &parts) {
        if (parts.size() != 5 || !trimmed(parts[2]).empty() || !parts[4].empty()) {
            refuse(R"(write metadata "KEY" "VALUE", with %22 for a quote and %23 for a #)");
        }
        if (!graph_.metadata.emplace(unescaped(parts[1]), unescaped(parts[3])).second) {
            refuse("the metadata has the key '{}' twice", excerpt(parts[1]));
        }
    }

    // A line need not name a second result that nothing reads.
    void name_results(const std::vector<std::string_view> &names, const std::vector<Id> &results) {
        if (names.size() > results.size()) {
            refuse("with these keys it gives {}, not {}", counted(std::ssize(results), "result"),
                   names.size());
        }
        for (size_t i = 0; i < names.size(); ++i) {
            if (!ids_.emplace(names[i], results[i]).second) {
                refuse("the name is used twice");
            }
            if (i > 0) {
                graph_[results[i]].name = names[i];
            }
        }
    }

    void find_size(std::string_view name, Definition &definition) {
        const Id count = inputs_of(definition, 1, 1).front();
        const Size typical = graph_.unknowns.parse(definition.take("typical"));
        const WrittenKeys most = definition.take_only("most");
        Builder(graph_, std::string(name))
            .find(count, typical,
                  most.empty() ? std::nullopt : std::optional(graph_.unknowns.parse(most.at("most"))));
    }

    void require_positive(std::string_view size) {
        const Size truth = below(0, graph_.unknowns.parse(size));
        if (!graph_.unknowns.require(truth)) {
            refuse("{} must be positive{}", excerpt(size), graph_.unknowns.at_typical_sizes(truth));
        }
    }

    static Id add_port(std::vector<Port> &ports, std::string_view name, Id id) {
        if (ports.size() == most_ports) {
            refuse("a network has at most {0} inputs and {0} outputs", most_ports);
        }
        return ports.emplace_back(Port{std::string(name), id}).id;
    }

    Id find(std::string_view name) const {
        const auto found = ids_.find(name);
        if (found == ids_.end()) {
            refuse("no earlier line defines '{}'", excerpt(name));
        }
        return found->second;
    }

    std::vector<Id> inputs_of(const Definition &definition, size_t least, size_t most) {
        if (definition.arguments.size() < least || definition.arguments.size() > most) {
            refuse("{} cannot take {}", definition.op, counted(std::ssize(definition.arguments), "argument"));
        }
        std::vector<Id> ids;
        ids.reserve(definition.arguments.size());
        for (const std::string_view word : definition.arguments) {
            // An integer's step is exact, so its number must be too. Version 1 rounds every number to f32.
            const bool is_whole =
                version_ > 1 && word.find_first_not_of("+-0123456789") == std::string_view::npos;
            if (is_number(word) && is_whole && word.size() < 19 &&
                static_cast<int64_t>(parse_real(word)) != parse_integer(word)) {
                ids.push_back(Builder(graph_, std::string(word)).whole_number(parse_integer(word)));
                continue;
            }
            ids.push_back(is_number(word) ? Builder(graph_, std::string(word)).number(parse_real(word))
                                          : find(word));
        }
        return ids;
    }

    Id define(std::string_view name, Definition &definition) {
        Builder build(graph_, std::string(name));
        const std::string_view op = definition.op;
        const auto only_input = [&] { return inputs_of(definition, 1, 1).front(); };
        const auto shape = [&] { return graph_.unknowns.parse_shape(definition.take("shape")); };
        const auto size = [&](std::string_view key) { return graph_.unknowns.parse(definition.take(key)); };
        const auto axis = [&] { return parse_integer(definition.take("axis")); };

        if (op == "input" || op == "weight") {
            inputs_of(definition, 0, 0);
            const DataType type = value_for(definition.take("dtype", "f32"), dtype_words, "type");
            const Sizes extents = shape();
            if (graph_.unknowns.stage(extents) > 0) {
                refuse("its shape may not depend on a size that is found");
            }
            return op == "input" ? add_port(graph_.inputs, name, build.input(extents, type))
                                 : build.constant(weight(name, extents, type));
        }
        if (op == "seed") {
            inputs_of(definition, 0, 0);
            return build.seed();
        }
        if (op == "reshape" || op == "expand") {
            const Id x = only_input();
            return op == "reshape" ? build.reshape(x, shape()) : build.expand(x, shape());
        }
        if (op == "transpose") {
            return build.transpose(only_input(), parse_integers(definition.take("order")));
        }
        if (op == "slice") {
            const Size start = size("start");
            const Size count = size("count");
            return build.slice(only_input(), axis(), start, count,
                               parse_integer(definition.take("step", "1")));
        }
        if (op == "concat") {
            return build.concat(inputs_of(definition, 1, most_nodes), axis());
        }
        if (op == "gather" || op == "matmul") {
            const std::vector<Id> two = inputs_of(definition, 2, 2);
            return op == "gather" ? build.gather(two[0], two[1], axis()) : build.matmul(two[0], two[1]);
        }
        if (op == "linear") {
            return build.linear(inputs_of(definition, 2, 3));
        }
        if (op == "quantise" || op == "dequantise") {
            const std::vector<Id> three = inputs_of(definition, 3, 3);
            return op == "dequantise"
                       ? build.dequantise(three[0], three[1], three[2])
                       : build.quantise(three[0], three[1], three[2],
                                        value_for(definition.take("dtype"), dtype_words, "type"));
        }
        if (op == "cast") {
            const Id x = only_input();
            const DataType type = value_for(definition.take("dtype"), dtype_words, "type");
            // In version 1, a cast between integers passes through f32, and sticks at the ends of its range.
            const bool sticks =
                version_ == 1 && type != graph_[x].type && converts_by_bits(graph_[x].type, type);
            return build.cast(sticks ? build.cast(x, DataType::f32) : x, type);
        }
        if (op == "resize") {
            const WrittenKeys keys = definition.take_only("map");
            return problem(name, Elementwise{}, keys, definition).front();
        }
        if (const auto kind = std::ranges::find(norm_words, op, &Spelling<op::Norm::Kind>::word);
            kind != norm_words.end()) {
            return build.norm(only_input(), norm(kind->value, definition));
        }
        const StepFunction function = step_named(op, "op");
        return build.apply(function, inputs_of(definition, arity(function), arity(function)));
    }

    const Array &weight(std::string_view name, const Sizes &shape, DataType type) const {
        const Array &array = weights_.at(name);
        if (!same(sizes_of(array.shape()), shape) || array.type() != type) {
            refuse("in the weights file it has shape={} dtype={}", shape_text(array.shape()),
                   word_for(array.type(), dtype_words));
        }
        return array;
    }

    op::Norm norm(op::Norm::Kind kind, Definition &definition) {
        op::Norm norm = {kind};
        if (kind == op::Norm::group) {
            norm.groups = graph_.unknowns.parse(definition.take("groups"));
        } else {
            norm.axes = parse_integers(definition.take("axes"));
        }
        norm.epsilon = kind <= op::Norm::group ? parse_real(definition.take("epsilon", "1e-5")) : 0;
        if (!std::isfinite(norm.epsilon) || norm.epsilon < 0) {
            refuse("epsilon must be finite, and not negative");
        }
        return norm;
    }

    std::vector<Id> problem(std::string_view name, const Problem &blank, const WrittenKeys &keys,
                            const Definition &definition) {
        const std::vector<Id> arguments =
            inputs_of(definition, blank.as<Convolution>() != nullptr ? 2 : 1, most_nodes);
        return Builder(graph_, std::string(name))
            .kernel(read_problem(blank, keys, arguments, graph_), arguments);
    }

    const Weights &weights_;
    int version_;
    Graph graph_;
    std::map<std::string_view, Id> ids_;
};

int version_in(std::string_view line) {
    std::vector<std::string_view> words = split(line, " \t");
    std::erase(words, "");
    if (words.size() != 3 || words[0] != "tilewright" || words[1] != "network") {
        refuse("a network file starts with 'tilewright network {}'", file_version);
    }
    for (int version = 1; version <= file_version; ++version) {
        if (words[2] == std::to_string(version)) {
            return version;
        }
    }
    refuse("it is of version {}, and this release reads those up to {}", excerpt(words[2]), file_version);
}

}  // namespace

Graph parse_network(std::string_view text, const Weights &weights, std::string_view origin) {
    refusing_at(origin, [&] { require_utf8(text); });
    std::optional<Reader> reader;
    int number = 0;
    for (const std::string_view raw : lines_of(text)) {
        ++number;
        if (const std::string_view line = content_of(raw); !line.empty()) {
            refusing_at(origin.empty() ? "" : fmt::format("{}:{}", origin, number), [&] {
                if (reader) {
                    reader->read_line(line);
                } else {
                    reader.emplace(weights, version_in(line));
                }
            });
        }
    }
    return refusing_at(origin, [&] { return reader.value_or(Reader(weights, file_version)).finish(); });
}

std::filesystem::path weights_path(const std::filesystem::path &network) {
    return std::filesystem::path(network).replace_extension(".weights.safetensors");
}

Graph read_network(const std::filesystem::path &path, std::string_view origin) {
    const std::optional<std::string> text = read_file_within(path, longest_file);
    if (!text) {
        refuse("{}{}a network file holds at most {}", origin, origin.empty() ? "" : ": ",
               bytes_text(longest_file));
    }
    Weights weights;
    if (const std::filesystem::path beside = weights_path(path); std::filesystem::exists(beside)) {
        std::ifstream file = open_input(beside);
        weights = refusing_at(printable(beside.string()), [&] { return Weights(file); });
    }
    return parse_network(*text, weights, origin);
}

}  // namespace tilewright::network
