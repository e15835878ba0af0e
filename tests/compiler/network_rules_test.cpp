#include "compiler/emit/network_rules.h"

#include <random>

#include "network/reader.h"
#include "tests/fixtures.h"

namespace tilewright {
namespace {

using network::Unknowns;
using Sentences = std::vector<std::string>;

Sentences sentences_for(const std::string &lines) {
    const network::Graph graph = network::parse_network(
        "tilewright network 2\nh = size typical=64\nw = size typical=64\nx = input shape=1x1x{h}x{w}\n" +
            lines + "\noutput y",
        {}, "f");
    Sentences sentences;
    for (const PlainRule &rule : plain_rules(graph.unknowns, Sentences{"height", "width"})) {
        sentences.push_back(rule.words);
    }
    return sentences;
}

TEST(PlainRules, SayWhatASkipConnectionNeeds) {
    EXPECT_EQ(sentences_for("y = relu(x)"), Sentences{});
    EXPECT_EQ(sentences_for("y = reshape(x) shape=1x1x{h/32*32}x{w}\nz = add(x, y)"),
              Sentences{"height must be a multiple of 32"});
    EXPECT_EQ(sentences_for("a = input shape={h/2/2*4}x{w/4*4}\ny = add(x, a)"),
              Sentences{"height and width must be multiples of 4"});
    EXPECT_EQ(sentences_for("a = input shape={(h+3)/4}\nb = input shape={(h+31)/32*8}\ny = add(a, b)"),
              Sentences{"height must be a multiple of 32, or up to 3 less"});
    EXPECT_EQ(sentences_for("a = input shape={(w-4)/6*6+4}\ny = add(x, a)"),
              Sentences{"width must be 4 more than a multiple of 6"});
}

TEST(PlainRules, GiveBounds) {
    EXPECT_EQ(
        sentences_for("y = max_pool(x) kernel=7,3 stride=2\nr = require positive={100001-w}"),
        (Sentences{"height must be at least 7", "width must be at least 3", "width must be at most 100000"}));
}

// The first rule holds at every small size that anyone would try, and the second ties two sizes together.
TEST(PlainRules, ClaimNothingThatIsTrueOnlyOfSomeSizes) {
    EXPECT_EQ(sentences_for("y = relu(x)\nr = require positive={h/8*8-h+1+h/900000*8}"), Sentences{});
    EXPECT_EQ(sentences_for("y = reshape(x) shape={h*w/8}x8"), Sentences{});
}

Size random_size(std::mt19937 &random, int depth) {
    const auto number = [&](int64_t most) { return static_cast<int64_t>(1 + random() % most); };
    if (depth == 0) {
        return number(4) == 1 ? Size(number(40)) : Unknowns::size(0);
    }
    const Size a = random_size(random, depth - 1);
    const Size b = random_size(random, static_cast<int>(number(depth)) - 1);
    switch (number(10)) {
    case 1: return a + b;
    case 2: return a - b;
    case 3: return a * number(5);
    case 4: return a * b;
    case 5: return a / number(6);
    case 6: return a % number(9);
    case 7: return ceil_div(a, number(6));
    case 8: return lesser(a, b);
    case 9: return greater(a, b);
    default: return choose(below(a, number(50)), a, b);
    }
}

TEST(PlainRules, HoldWhereverRandomRulesDo) {
    std::mt19937 random(1);
    int excluded = 0;
    for (int round = 0; round < 300; ++round) {
        Unknowns unknowns;
        unknowns.declare("n", 1);
        const Size a = random_size(random, 3);
        const Size b = random_size(random, 2);
        const Size truth = round % 2 == 0 ? equal(a, b) : below(a, b);
        std::ignore = unknowns.require(truth);
        for (const PlainRule &rule : plain_rules(unknowns, Sentences{"n"})) {
            for (int64_t i = 1; i <= 200; ++i) {
                const Shape size = {i <= 150 ? i : static_cast<int64_t>(1 + random() % (1 << 30))};
                if (network::value_at(rule.holds, size) == 0) {
                    ++excluded;
                    ASSERT_EQ(network::value_at(truth, size), 0) << rule.words << " in round " << round;
                }
            }
        }
    }
    EXPECT_GT(excluded, 5000);
}

}  // namespace
}  // namespace tilewright
