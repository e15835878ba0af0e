// Comparing and tuning. No test here depends on how long anything takes.
#include <unistd.h>

#include <csignal>
#include <regex>

#include "compiler/toolchain/host.h"
#include "harness/measure/benchmark.h"
#include "schedules/tiling/cpu/neighbours.h"
#include "schedules/tiling/io/tuning_records.h"
#include "schedules/tiling/planner.h"
#include "tests/tool.h"

namespace tilewright {
namespace {

using nlohmann::json;

constexpr const char *layer = "conv input=1x8x12x12 weight=16x8x3x3 padding=1 layout=channels_last";
const std::string hostile_name = "=1+<img src=x id=\"planted\">'&.json";

std::map<std::string, json> rows_of(const std::string &text) {
    std::map<std::string, json> rows;
    const json all = json::parse(text);
    for (const json &row : all.at("problems").at(0).at("schedules")) {
        rows[row.at("name")] = row;
    }
    return rows;
}

TEST_F(Tool, ComparesEveryScheduleThatApplies) {
    const std::map<std::string, json> rows =
        rows_of(succeed({"compare", "conv input=1x64x600 weight=16x64x3", "--json", "--rounds", "2"}));
    EXPECT_EQ(rows.size(), 11);
    EXPECT_FALSE(rows.contains("depthwise"));
    for (const char *name : {"cpu", "direct", "winograd", "ascend", "plain", "plain:ascend", "naive",
                             "adams2019", "mullapudi2016"}) {
        const json &row = rows.at(name);
        ASSERT_EQ(row["status"], "ok") << row;
        for (const char *column : {"median_ms", "relative_speed", "gflops", "peak_share", "worst_error",
                                   "code_bytes", "generation_seconds"}) {
            EXPECT_GT(row.at(column), 0) << name << column;
        }
        EXPECT_LE(row["relative_speed"], 1);
    }
    EXPECT_GT(rows.at("winograd")["scratch_bytes"], 0);
}

TEST_F(Tool, TakesAnEditedPlanAndNamesTheRuleThatOneBreaks) {
    json plan = json::parse(succeed({"plan", layer, "--json", "--schedule", "direct"}));
    plan["plan"]["task"]["rows"] = 1;
    write_file(path("mine.json"), plan.dump());
    plan["plan"]["task"]["rows"] = 13;
    write_file(path("bad.json"), plan.dump());
    const std::map<std::string, json> rows =
        rows_of(succeed({"compare", layer, "-s", "mine.json,bad.json", "--json", "--rounds", "1"}));
    EXPECT_EQ(rows.at("mine.json")["plan"]["task"]["rows"], 1);
    EXPECT_EQ(rows.at("bad.json")["status"], "refused");
    EXPECT_TRUE(contains(rows.at("bad.json")["reason"], "task.rows=13: must be from 1 to 12"));
    expect_refusal({"build", layer, "--name", "k", "--schedule", "bad.json"}, "task.rows=13");
    expect_refusal({"compare", layer, "--report", "/proc/x/r.html"}, "cannot write");
}

TEST_F(Tool, ANameStaysTextInTheCsv) {
    write_file(path(hostile_name), succeed({"plan", layer, "--json"}));
    const std::string csv = succeed({"compare", layer, "-s", hostile_name, "--csv", "--rounds", "1"});
    EXPECT_TRUE(csv.starts_with("name,problem,schedule,status,median_ms,"));
    EXPECT_TRUE(contains(csv, R"(,"'=1+<img src=x id=""planted"">'&.json","ok",)"));
}

TEST_F(Tool, TheReportRendersInABrowser) {
    SKIP_WITHOUT("chromium");
    write_file(path(hostile_name), succeed({"plan", layer, "--json"}));
    succeed({"compare", layer, "-s", "naive,depthwise," + hostile_name, "--report", "report.html", "--rounds",
             "1"});
    write_file(path("probe.html"),
               R"html(<iframe src="report.html" width="1200" height="900" onload="probe(this)"></iframe>
<script>function probe(frame) {
  const all = selector => [...frame.contentDocument.querySelectorAll(selector)];
  const box = element => element.getBoundingClientRect();
  const chart = box(all('#roofline')[0]);
  const inside = ({x, y}) => x > chart.left && x < chart.right && y > chart.top && y < chart.bottom;
  document.title = ['bars', all('.bar').filter(bar => box(bar).width >= 1 && box(bar).height > 5).length,
    'dots', all('#roofline circle').map(box).filter(inside).length,
    'nests', all('details pre').filter(nest => nest.textContent.includes('multiply')).length,
    'foreign', all('img, script, link').length + frame.contentWindow.performance.getEntriesByType('resource').length,
    'named', all('td').filter(cell => cell.textContent == `=1+<img src=x id="planted">'&.json`).length].join(' ');
}</script>)html");
    const Outcome page =
        run({"env", "HOME=" + path("").string(), "chromium", "--headless", "--no-sandbox", "--disable-gpu",
             "--disable-background-networking", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND",
             "--allow-file-access-from-files", "--dump-dom", "file://" + path("probe.html").string()});
    EXPECT_TRUE(contains(page.text, "<title>bars 2 dots 2 nests 2 foreign 0 named 1</title>"));
}

TEST(Benchmark, OneThatIsWrongCrashesOrHangsStopsNoOther) {
    const Problem problem = parse_problem(layer);
    Benchmark benchmark(problem, {.threads = 1, .call_limit_seconds = 2, .generation = {}});
    std::vector<Contestant> field(4);
    for (Contestant &one : field) {
        one.plan = make_plan(problem, host_machine());
    }
    benchmark.generate(field);
    const auto spoil = [&](Contestant &one, void (*fault)(float *result)) {
        one.load = [fault, load = one.load] {
            KernelFunctions functions = load();
            functions.compute = [fault, right = functions.compute](const KernelArguments &arguments,
                                                                   const tw_context *context) {
                const tw_status status = right(arguments, context);
                fault(static_cast<float *>(arguments.result));
                return status;
            };
            return functions;
        };
    };
    spoil(field[0], [](float *result) { result[7] += 1; });
    spoil(field[1], [](float *result) { result[-1] = 0; });
    spoil(field[2], [](float * /*result*/) { pause(); });
    benchmark.check(field);
    benchmark.time(field, {.rounds = 1});
    EXPECT_EQ(field[0].status, Status::wrong);
    EXPECT_EQ(field[1].status, Status::crashed);
    EXPECT_EQ(field[2].status, Status::too_slow);
    EXPECT_EQ(field[3].status, Status::ok);
    EXPECT_GT(field[3].timing.seconds, 0);
}

TEST(Timing, OverlappingTimesAreTooCloseToCall) {
    const Timing steady = Timing::of({1.0, 1.0, 1.0});
    EXPECT_TRUE(steady.is_too_close_to(Timing::of({1.01})));
    EXPECT_TRUE(steady.is_too_close_to(Timing::of({0.5, 1.3, 1.5})));
    EXPECT_FALSE(steady.is_too_close_to(Timing::of({1.1, 1.1, 9})));
}

TEST_F(Tool, TuningKeepsEarlierRecordsAndBuildsUseThem) {
    const Problem problem = parse_problem(layer);
    const Plan other = neighbours(problem, make_plan(problem, host_machine())).front();
    const std::string earlier =
        tuning_record({problem, other}, host_machine(), 1, 2) + "\n{\"version\": 1, \"prob";
    write_file(path("t.jsonl"), earlier);
    const std::string built = succeed({"build", layer, "--name", "k", "--tuning", "t.jsonl"});
    EXPECT_TRUE(contains(built, "t.jsonl:2: not JSON"));
    EXPECT_TRUE(contains(built, "1 kernel, 1 tuned"));
    EXPECT_TRUE(contains(succeed({"build", tiny, "--name", "k", "--tuning", "t.jsonl"}), "0 tuned"));

    const std::string tuned = succeed({"tune", layer, "--budget", "1", "--tuning", "t.jsonl"});
    EXPECT_TRUE(contains(tuned, "plans tried"));
    EXPECT_TRUE(std::regex_search(tuned, std::regex(R"(\n +[0-9.]+ ms  [a-z_.]+=\w+)"))) << tuned;
    const std::string after = read_file(path("t.jsonl"));
    EXPECT_TRUE(after.starts_with(earlier));
    EXPECT_EQ(parse_tuning_records(after, host_machine()).skipped.size(), 1);
    expect_refusal({"tune", layer, "--tuning", "no/such/folder"}, "cannot write no/such/folder");
}

TEST_F(Tool, APlanFileBringsItsOwnProblems) {
    const std::string lone = succeed({"plan", tiny, "--json"});
    write_file(path("lone.json"), lone);
    EXPECT_EQ(json::parse(succeed({"plan", "--schedule", "lone.json", "--json"})).at("problem"),
              json::parse(lone).at("problem"));
    EXPECT_TRUE(contains(succeed({"compare", "--schedule", "lone.json", "--rounds", "1"}), "lone.json"));

    write_file(path("layers.txt"), fmt::format("first: {}\nsecond: pad input=4 padding=1\n", tiny));
    json list = json::parse(succeed({"plan", "--list", "layers.txt", "--json"}));
    write_file(path("list.json"), list.dump());
    succeed({"build", "--schedule", "list.json", "--name", "net"});
    EXPECT_TRUE(contains(read_file(path("net.h")), "net_second("));
    list["problems"][1]["name"] = "first";
    write_file(path("list.json"), list.dump());
    expect_refusal({"plan", "--schedule", "list.json"}, "list.json: problem 2: the name 'first' is repeated");
}

TEST_F(Tool, ReversedTacticsGiveOtherLoopsAndTheSameResult) {
    for (const std::string problem : {"conv input=1x8x6x24 weight=16x8x3x3 padding=1 math=strict",
                                      "conv_grad_weight input=1x13x6x9 weight=16x13x3x3 math=strict"}) {
        json file = json::parse(succeed({"plan", problem, "--json"}));
        const auto statement = [&] {
            write_file(path("mine.json"), file.dump());
            succeed({"build", "--schedule", "mine.json", "--name", "k", "--emit", "stmt"});
            return read_file(path("k.stmt"));
        };
        // Names carry a digest of the plan, and so differ in any case.
        const auto loops = [](const std::string &text) {
            return std::regex_replace(text, std::regex("tw_compute_[0-9a-f]+"), "");
        };
        const std::string usual = statement();
        for (json &allowed : file["plan"].at("tactics")) {
            allowed = !allowed.get<bool>();
        }
        EXPECT_FALSE(loops(statement()) == loops(usual)) << problem;
        succeed({"check", "--schedule", "mine.json"});
    }
}

TEST_F(Tool, WarnsOfAnEditedTileThatOutgrowsTheRegisters) {
    const std::string problem = "conv input=1x8x24 weight=16x8x1 layout=channels_last";
    json file = json::parse(succeed({"plan", problem, "--target", "x86-64-avx2", "--json"}));
    const auto planned = [&] {
        write_file(path("mine.json"), file.dump());
        return succeed({"plan", "--schedule", "mine.json", "--target", "x86-64-avx2"});
    };
    EXPECT_FALSE(contains(planned(), "spill"));
    json &plan = file["plan"];
    for (const char *level : {"tile", "block", "panel"}) {
        plan[level].update({{"m", 12}, {"n", 16}});
    }
    plan["task"]["n"] = 16;
    EXPECT_TRUE(contains(planned(), "needs 27 vector registers, and x86-64-avx2 has 16"));
}

TEST_F(Tool, FitWritesAMachineFileThatPlansTake) {
    std::string list;
    for (const char channels : {'1', '2', '3', '4'}) {
        list += fmt::format("layer{0}: conv input=1x{0}x40 weight=4x{0}x1 layout=channels_last\n", channels);
    }
    write_file(path("layers.txt"), list);
    const std::string report = succeed({"fit", "--list", "layers.txt", "--plans", "2", "-o", "mine.json"});
    EXPECT_TRUE(contains(report, "rank correlation") && contains(report, "layer4"));
    const json machine =
        json::parse(succeed({"plan", layer, "--machine", "mine.json", "--json"})).at("machine");
    EXPECT_EQ(machine, json::parse(read_file(path("mine.json"))));
    EXPECT_EQ(machine.at("costs").size(), cost_fields().size());
    EXPECT_EQ(machine.at("name"), host_machine().name);  // So the host's tuning records still apply.

    write_file(path("few.txt"), list.substr(list.find("layer2")));
    expect_refusal({"fit", "--list", "few.txt"}, "at least 4 layers");
    write_file(path("pad.txt"), list + "edge: pad input=4 padding=1");
    expect_refusal({"fit", "--list", "pad.txt"}, "pad.txt:5: fit takes convolutions");
    expect_refusal({"fit", "-o", "layers.txt/mine.json"}, "cannot write");
}

TEST_F(Tool, RecordsSurviveOtherWritersAndATornLine) {
    write_file(path("t.jsonl"), "torn");
    const auto write = [&](size_t writer) {
        for (int i = 0; i < 20; ++i) {
            append_line(path("t.jsonl"), std::string(5000, static_cast<char>('a' + writer)));
        }
        std::raise(SIGKILL);
        return std::string();
    };
    run_forked(4, 4, write, [](size_t /*writer*/, const Outcome & /*outcome*/) {});
    const std::string text = read_file(path("t.jsonl"));
    const std::vector<std::string_view> lines = split(trimmed(text), "\n");
    EXPECT_EQ(lines.front(), "torn");
    EXPECT_EQ(
        std::ranges::count_if(
            lines, [](std::string_view line) { return std::ranges::count(line, line.front()) == 5000; }),
        80);
}

}  // namespace
}  // namespace tilewright
