// Baselines, random problems, and the cache.
#include <fmt/format.h>

#include "compiler/cache/cache.h"
#include "tests/tool.h"

namespace tilewright {
namespace {

TEST_F(Tool, ABaselineTellsChangedBitsFromGrownErrors) {
    const std::string layer = "a: conv input=1x32x16x16 weight=32x32x3x3";
    const auto check = [&](const std::string &list, const Arguments &more) {
        write_file(path("l.txt"), list);
        Arguments arguments = {"check", "--list", "l.txt", "--cache", "cache", "--junit", "junit.xml"};
        arguments.insert(arguments.end(), more.begin(), more.end());
        const Outcome outcome = tool(arguments);
        return fmt::format("{}exit {}", outcome.text, outcome.exit_status);
    };
    EXPECT_TRUE(
        contains(check(layer + " math=strict", {"--record", "strict.json", "--seed", "9"}), "exit 0"));
    EXPECT_TRUE(contains(check(layer + " math=strict", {"--against", "strict.json"}),
                         "same bits\n1 passed, 0 failed\nexit 0"));

    const std::string grown =
        check(layer, {"--against", "strict.json", "--schedule", "winograd", "--record", "strict.json"});
    EXPECT_TRUE(contains(grown, "the error has grown"));
    EXPECT_TRUE(contains(grown, "strict.json is left as it was\nexit 1"));
    EXPECT_TRUE(contains(read_file(path("junit.xml")), R"(tests="1" failures="1")"));

    check(layer, {"--record", "fast.json", "--schedule", "winograd"});
    EXPECT_TRUE(contains(check(layer + " math=strict", {"--against", "fast.json"}),
                         "1 passed with changed bits\nexit 0"));
    EXPECT_TRUE(contains(check("b: pad input=4", {"--against", "fast.json"}),
                         "does not have it; record that again\n0 passed, 1 failed\nexit 1"));
    EXPECT_TRUE(contains(check(layer, {"--against", "l.txt"}), "l.txt: not JSON"));
}

TEST_F(Tool, RandomProblemsPass) {
    EXPECT_TRUE(contains(succeed({"check", "--random", "40", "--seed", "1"}), "40 passed, 0 failed"));
    expect_refusal({"check", tiny, "--random", "1"}, "excludes");
}

TEST_F(Tool, AnAutoschedulerSlidesOverNoPhaseThatLacksTaps) {
    const std::string problem =
        "conv_grad_input input=1x38x11 weight=22x19x2 stride=5 padding=1:0 dilation=2 groups=2";
    EXPECT_TRUE(contains(succeed({"check", problem, "--schedule", "adams2019", "--cores", "2"}), "1 passed"));
}

TEST_F(Tool, AnAutoschedulersTasksShareNoElement) {
    const std::string problem =
        "conv input=8x13x2x11x14 weight=65x1x3x1x1 stride=1,2,5 padding=0:2,0,0 groups=13 activation=silu";
    EXPECT_TRUE(contains(succeed({"check", problem, "--schedule", "adams2019", "--cores", "2"}), "1 passed"));
}

TEST_F(Tool, TheCacheServesAnyNameAndForgivesDamage) {
    const auto build = [&](const std::string &name) {
        return tool({"build", tiny, "--name", name}, "HOME=" + path("").string()).text;
    };
    const fs::path folder = path(".cache/tilewright");
    EXPECT_FALSE(contains(build("a"), "from the cache"));
    const std::string fresh = read_file(path("liba.a"));
    EXPECT_TRUE(contains(build("b"), "1 from the cache"));
    EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);

    for (const fs::path &file : std::vector<fs::path>(fs::directory_iterator(folder), {})) {
        std::string bytes = read_file(file);
        ++bytes[bytes.size() / 3];
        write_file(file, bytes);
    }
    EXPECT_FALSE(contains(build("a"), "from the cache"));
    EXPECT_TRUE(contains(build("a"), "1 from the cache"));
    EXPECT_TRUE(read_file(path("liba.a")) == fresh);

    write_file(folder / "mine.txt", "");
    EXPECT_TRUE(contains(succeed({"cache", "--cache", folder, "--clear"}), "0 files"));
    EXPECT_TRUE(fs::exists(folder / "mine.txt"));
    fs::permissions(folder, fs::perms::all);
    EXPECT_TRUE(contains(build("a"), "writable by nobody else; going on without it"));
}

TEST_F(Tool, TheCacheStaysWithinItsSizeUnderConcurrentUse) {
    const Cache cache(path("cache"), 50000);
    const auto use = [&](size_t job) {
        for (size_t i = 0; i < 200; ++i) {
            const std::string recipe = std::to_string((i + job) % 12);
            const Bundle files = {{"file", recipe + std::string(9000, 'x')}};
            if (cache.find(recipe).value_or(files) != files) {
                return "wrong files for " + recipe;
            }
            cache.keep(recipe, files);
            cache.trim();
        }
        return std::string();
    };
    run_forked(4, 4, use, [](size_t /*job*/, const Outcome &outcome) { EXPECT_EQ(outcome.text, ""); });
    cache.keep("last", {{"file", "text"}});
    cache.trim();
    EXPECT_EQ(cache.find("last"), (Bundle{{"file", "text"}}));
    EXPECT_LE(cache.entries().size(), 6);
}

}  // namespace
}  // namespace tilewright
