// Baselines, random problems, and the cache.
#include <fmt/format.h>

#include "compiler/cache/bundle.h"
#include "harness/check/baseline.h"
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

TEST_F(Tool, OneKernelsBaselineIsRenewedAlone) {
    write_file(path("l.txt"), "a: pad input=4 padding=1\nb: pad input=5 padding=1");
    succeed({"check", "--list", "l.txt", "--record", "b.json", "--seed", "9", "--cache", "cache"});
    const Baseline before = parse_baseline(read_file(path("b.json")));

    write_file(path("l.txt"), "a: pad input=6 padding=1\nb: pad input=7 padding=1");
    succeed({"check", "--list", "l.txt", "--only", "b", "--record", "b.json", "--cache", "cache"});
    const Baseline after = parse_baseline(read_file(path("b.json")));
    EXPECT_EQ(after.seed, 9);
    EXPECT_EQ(after.kernels.at("a").digest, before.kernels.at("a").digest);
    EXPECT_EQ(after.kernels.at("b").problem->input, Shape{7});
    EXPECT_TRUE(contains(
        succeed({"check", "--list", "l.txt", "--only", "b", "--against", "b.json", "--cache", "cache"}),
        "same bits"));
    expect_refusal({"check", "--list", "l.txt", "--only", "b", "--record", "b.json", "--seed", "2"},
                   "was recorded with seed 9");
    expect_refusal({"check", "--list", "l.txt", "--only", "b", "--record", "l.txt"}, "l.txt: not JSON");
}

// The digest of a pad gradient does not depend on the plan or the CPU, so this fails only if the data
// changes.
TEST_F(Tool, AStoredBaselineMeetsTheSameData) {
    write_file(path("l.txt"), "fold: pad_grad input=2x4x20x20 padding=1,1 mode=reflect");
    EXPECT_TRUE(contains(
        succeed({"check", "--list", "l.txt", "--against", source_path("tests/data/stored/baseline-1.json")}),
        "same bits"));
}

TEST_F(Tool, AProblemTooLargeForMemoryIsRefusedAtOnce) {
    const std::string vast = "conv input=256x64x2048x2048 weight=64x64x3x3";
    for (const char *verb : {"check", "compare", "tune"}) {
        expect_refusal({verb, vast}, "GiB) of memory");
    }
    expect_refusal({"run", vast, "-i", "x.npy", "-w", "w.npy", "-o", "y.npy"}, "GiB) of memory");

    write_file(path("l.txt"), "a: pad input=4\nb: pad input=16384x16384");
    const Outcome limited =
        run({"sh", "-c", "ulimit -v 2097152; exec \"$0\" check --list l.txt", TILEWRIGHT_TOOL});
    EXPECT_EQ(limited.exit_status, 2);
    EXPECT_TRUE(contains(limited.text, "l.txt:2: "));
    EXPECT_TRUE(contains(limited.text, "(8.0 GiB) of memory, and 2.0 GiB can be had here"));
}

TEST_F(Tool, ARefusalEchoesLittleOfALongInput) {
    std::string shape = "1";
    while (shape.size() < 5000) {
        shape += "x1";
    }
    for (const Arguments &arguments : {Arguments{"check", "conv weight=1x1x1 input=" + shape},
                                       {"check", "--list", shape},
                                       {"check", tiny, "--seed", shape}}) {
        const Outcome outcome = tool(arguments);
        EXPECT_EQ(outcome.exit_status, 2);
        EXPECT_LT(outcome.text.size(), 300) << outcome.text;
    }
    expect_refusal({"check", "--list", shape}, "1x1: File name too long");
}

// A mask makes every term of a sum equal or zero. The files have the types that NumPy would give them.
TEST_F(Tool, RunAcceptsTheExactAnswer) {
    constexpr int64_t channels = 64;
    constexpr int64_t width = 96;
    const auto save_doubles = [&](const std::string &name, const Shape &shape,
                                  const std::vector<double> &values) {
        const std::string bytes(reinterpret_cast<const char *>(values.data()),
                                values.size() * sizeof(double));
        write_file(path(name), npy_bytes({shape, {'f', 8}, bytes}));
    };
    std::string mask(channels * width, 0);
    for (size_t i = 0; i < mask.size(); ++i) {
        mask[i] = static_cast<char>(i % width >= 7 && i % width < 12);
    }
    write_file(path("mask.npy"), npy_bytes({{1, channels, width}, {'b', 1}, mask}));
    for (const double weight : {1.0, 0.7}) {
        std::vector<double> exact;
        for (int64_t i = 0; i < channels * (width - 2); ++i) {
            const int64_t x = i % (width - 2);
            exact.push_back(weight * channels * (mask[x] + mask[x + 1] + mask[x + 2]));
        }
        save_doubles("w.npy", {channels, channels, 3}, std::vector(channels * channels * 3, weight));
        save_doubles("y.npy", {1, channels, width - 2}, exact);
        for (const char *schedule : {"direct", "winograd"}) {
            succeed({"run", "conv input=1x64x96 weight=64x64x3", "--schedule", schedule, "--cache", "cache",
                     "-i", "mask.npy", "-w", "w.npy", "--expect", "y.npy"});
        }
    }
}

TEST_F(Tool, RandomProblemsPass) {
    EXPECT_TRUE(contains(succeed({"check", "--random", "40", "--seed", "1"}), "40 passed, 0 failed"));
    expect_refusal({"check", tiny, "--random", "1"}, "excludes");
}

TEST_F(Tool, WinogradAddsTheBiasLastInAPartialVector) {
    const std::string ragged =
        "conv input=8x9x5x27 weight=84x3x3x3 stride=1,3 padding=3:2,3:1 groups=3 bias=true "
        "layout=channels_last";
    EXPECT_TRUE(contains(succeed({"check", ragged, "--schedule", "winograd"}), "1 passed"));
}

// That release's naive plans are plans for the tuned forms, with tiles of one element.
TEST_F(Tool, NaivePlansOfTheFirstReleaseStillRun) {
    const std::string file = source_path("tests/data/stored/naive-plans-1.json");
    const nlohmann::json stored = nlohmann::json::parse(read_file(file));
    ASSERT_EQ(stored["problems"].size(), 4);
    for (const nlohmann::json &entry : stored["problems"]) {
        EXPECT_TRUE(contains(succeed({"check", entry["problem"].get<std::string>(), "--schedule", file}),
                             "1 passed"));
    }
}

TEST_F(Tool, AnAutoschedulerSlidesOverNoPhaseThatLacksTaps) {
    const std::string problem =
        "conv_grad_input input=1x38x11 weight=22x19x2 stride=5 padding=1:0 dilation=2 groups=2";
    EXPECT_TRUE(contains(succeed({"check", problem, "--schedule", "adams2019", "--cores", "2"}), "1 passed"));
}

TEST_F(Tool, AnAutoschedulerReadsNothingBeforeItsInput) {
    const std::string problem = "conv input=1x64x56x56 weight=64x64x3x3 padding=1";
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
            if (find_bundle(cache, recipe).value_or(files) != files) {
                return "wrong files for " + recipe;
            }
            keep_bundle(cache, recipe, files);
            cache.trim();
        }
        return std::string();
    };
    run_forked(4, 4, use, [](size_t /*job*/, const Outcome &outcome) { EXPECT_EQ(outcome.text, ""); });
    keep_bundle(cache, "last", {{"file", "text"}});
    cache.trim();
    EXPECT_EQ(find_bundle(cache, "last"), (Bundle{{"file", "text"}}));
    EXPECT_LE(cache.entries().size(), 6);
}

TEST_F(Tool, TheCacheEvictsWeightsBeforeOlderKernels) {
    const Cache cache(path("a/cache"), 1500);
    cache.keep("kernel", std::string(1000, 'k'));
    cache.for_weights().keep("weights", std::string(1000, 'w'));
    EXPECT_TRUE(cache.for_weights().find("weights").has_value());
    cache.trim();
    EXPECT_TRUE(cache.find("kernel").has_value());
    EXPECT_FALSE(cache.find("weights").has_value());
    EXPECT_EQ(fs::status(path("a")).permissions(), fs::perms::owner_all);
}

}  // namespace
}  // namespace tilewright
