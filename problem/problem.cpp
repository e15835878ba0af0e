#include "problem/problem.h"

namespace tilewright {
namespace {

template <typename... Ops>
std::vector<Problem> blanks_of(const std::variant<Ops...> & /*any*/) {
    std::vector<Problem> blanks;
    const auto add = [&]<typename Kind>(Kind blank) {
        if constexpr (requires { Kind::names; }) {
            for (const auto &name : Kind::names) {
                blank.kind = name.value;
                blanks.emplace_back(blank);
            }
        } else {
            blanks.emplace_back(blank);
        }
    };
    (add(Ops{}), ...);
    return blanks;
}

}  // namespace

Problem problem_of(const Op &op) {
    const auto blank =
        std::ranges::find(blank_problems(), op.name(), [](const Problem &one) { return one->name(); });
    return std::visit([&]<typename Kind>(const Kind &) -> Problem { return dynamic_cast<const Kind &>(op); },
                      *blank);
}

Problem with_math(Problem problem, Math math) {
    if (auto *convolution = problem.as<Convolution>()) {
        convolution->math = math;
    }
    return problem;
}

const std::vector<Problem> &blank_problems() {
    static const std::vector<Problem> blanks = blanks_of(Problem{});
    return blanks;
}

}  // namespace tilewright
