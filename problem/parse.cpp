#include <algorithm>

#include "problem/dynamic.h"
#include "problem/text.h"
#include "problem/validate.h"

namespace tilewright {
namespace {

// The mark of `?56` is the second of these plus 56.
constexpr int64_t bare_mark = int64_t{1} << 62;
constexpr int64_t hinted_mark = int64_t{1} << 61;

// Returns the text in lower case, with plain characters in place of those that word processors and papers put
// in.
std::string normalised(std::string_view text) {
    constexpr std::array<std::pair<std::string_view, std::string_view>, 6> replacements = {{
        {"\xef\xbb\xbf", ""},  // Byte-order mark.
        {"\u00a0", " "},
        {"\u00d7", "x"},
        {"\u2212", "-"},
        {"\r", " "},
        {"\n", " "},
    }};
    std::string plain = lowercase(text);
    // A formula names a network's sizes, whose case counts.
    for (size_t at = 0, end = 0; (at = plain.find('{', end)) != std::string::npos;) {
        end = std::min(plain.find('}', at), plain.size());
        plain.replace(at, end - at, text.substr(at, end - at));
    }
    for (const auto &[from, to] : replacements) {
        for (size_t at = 0; (at = plain.find(from, at)) != std::string::npos;) {
            plain.replace(at, from.size(), to);
        }
    }
    return plain;
}

class KeyReader : public Keys {
public:
    // A value may hold blanks, so it runs up to the word before the next '='.
    KeyReader(std::string_view text, std::function<int64_t(std::string_view)> read_dynamic,
              std::span<const GivenTensor> arguments)
        : read_dynamic_(std::move(read_dynamic)), arguments_(arguments) {
        const std::vector<std::string_view> pieces = split(text, "=");
        std::string_view name;
        for (size_t i = 0; i < pieces.size(); ++i) {
            const std::string_view piece = trimmed(pieces[i]);
            const size_t next_key = i + 1 < pieces.size() ? piece.find_last_of(" \t,") + 1 : piece.size();
            const std::string_view value = trimmed(piece.substr(0, next_key));
            if (i > 0) {
                add(name, value);
            } else if (!value.empty()) {
                refuse("'{}' is not of the form key=value", excerpt(value));
            }
            name = piece.substr(next_key);
        }
    }

    void key(const Key &key) override {
        known_.push_back(key.name);
        if (const auto stated = unread_.extract(key.name); !stated.empty()) {
            refusing_at(fmt::format("{}={}", key.name, excerpt(stated.mapped())),
                        [&] { key.read(unwrapped(stated.mapped())); });
        } else if (!key.example.empty()) {
            refuse_misspellings_of({&key.name, 1});
            refuse("the key '{0}' is missing, as in {0}={1}", key.name, key.example);
        } else if (!key.unstated.empty()) {
            key.read(key.unstated);
        }
    }

    int64_t read_number(std::string_view word) override {
        return word.find_first_of("?{") == 0 ? read_dynamic_(word) : parse_integer(word);
    }

    void refuse_leftovers(const Op &op) {
        // Only a convolution has more than one arithmetic, and that of any other op is strict.
        key({"math",
             "",
             [](std::string_view word) {
                 if (value_for(word, math_words, "value") == Math::hf32) {
                     refuse("applies to convolutions only");
                 }
             },
             {}});
        refuse_misspellings_of(known_);
        if (!unread_.empty()) {
            const auto &[name, value] = *unread_.begin();
            const auto similar = std::ranges::find_if(known_, [&name = name](std::string_view known) {
                return known.ends_with("mode") && name.ends_with("mode");
            });
            refuse("{}={}: {} does not take this key{}", excerpt(name), excerpt(value), op.name(),
                   similar == known_.end() ? "" : fmt::format("; did you mean '{}'?", *similar));
        }
    }

private:
    const GivenTensor *given(int argument) const override {
        return argument >= 0 && argument < std::ssize(arguments_) ? &arguments_[argument] : nullptr;
    }

    void add(std::string_view name, std::string_view value) {
        if (value.empty()) {
            refuse("{}= has no value", excerpt(name));
        }
        if (const auto [first, is_new] = unread_.emplace(name, value); !is_new) {
            refuse("{}={}: repeated key; it is already {}", excerpt(name), excerpt(value),
                   excerpt(first->second));
        }
    }

    void refuse_misspellings_of(std::span<const std::string_view> names) const {
        for (const auto &[name, value] : unread_) {
            if (const std::string hint = suggestion(name, names); hint.ends_with('?')) {
                refuse("unknown key '{}'; {}", excerpt(name), hint);
            }
        }
    }

    std::function<int64_t(std::string_view)> read_dynamic_;
    std::span<const GivenTensor> arguments_;
    std::map<std::string_view, std::string_view> unread_;
    std::vector<std::string_view> known_;
};

int64_t mark_for(std::string_view word) {
    if (word == "?") {
        return bare_mark;
    }
    return hinted_mark +
           std::max(parse_integer(word.substr(word.starts_with('?') ? 1 : 0)), 1 - largest_number);
}

void take_marks(Op &op) {
    for (const Number &number : numbers_of(op)) {
        if (int64_t &value = *number.value; is_mark(value)) {
            if (value == bare_mark && number.needs_typical_value) {
                refuse("{}: a '?' here needs its typical value, as in ?64", number.slot.key);
            }
            op.dynamic[number.slot] = value != bare_mark;
            value -= value == bare_mark ? bare_mark : hinted_mark;
        }
    }
    op.guess(Guesser(op));
}

Problem blank_problem(std::string_view word) {
    std::vector<std::string_view> names;
    for (const Problem &blank : blank_problems()) {
        if (names.emplace_back(blank->name()) == word) {
            return blank;
        }
    }
    refuse("unknown op '{}'; {}", excerpt(word), suggestion(word, names));
}

}  // namespace

void read_keys(std::string_view text, Op &op, const std::function<int64_t(std::string_view)> &read_dynamic,
               std::span<const GivenTensor> arguments) {
    const std::string plain = normalised(text);
    KeyReader reader(plain, read_dynamic, arguments);
    visit_keys(op, reader);
    reader.refuse_leftovers(op);
}

Problem parse_unvalidated(std::string_view text) {
    const std::string plain = normalised(text);
    const std::string_view line = trimmed(plain);
    const std::string_view op = line.substr(0, line.find_first_of(" \t"));
    if (op.empty() || op.find('=') != std::string_view::npos) {
        refuse("a problem starts with its op, as in \"conv input=1x3x224x224 weight=64x3x7x7\"");
    }
    Problem problem = blank_problem(op);
    read_keys(line.substr(op.size()), problem, mark_for);
    take_marks(problem);
    return problem;
}

Problem parse_problem(std::string_view text) {
    Problem problem = parse_unvalidated(text);
    validate(problem);
    return problem;
}

}  // namespace tilewright
