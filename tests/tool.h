// A folder in which to run the tool as a user does.
#pragma once

#include "harness/check/tensor_file.h"
#include "support/files.h"
#include "support/processes.h"
#include "support/words.h"
#include "tests/fixtures.h"

// scripts/dev.py installs these programs where it can.
#define SKIP_WITHOUT(program)          \
    if (find_program(program).empty()) \
    GTEST_SKIP() << "needs " << (program)

namespace tilewright {

namespace fs = std::filesystem;
using Arguments = std::vector<std::string>;

inline constexpr const char *tiny = "conv input=1x2x3 weight=2x2x1 bias=true";

class Tool : public testing::Test {
protected:
    Outcome run(const Arguments &arguments) const { return run_program(arguments, folder_.path()); }

    // In an empty environment.
    Outcome tool(Arguments arguments, const std::string &variable = "LANG=C") const {
        arguments.insert(arguments.begin(), {"env", "-i", variable, TILEWRIGHT_TOOL});
        return run(arguments);
    }

    std::string succeed(const Arguments &arguments) const {
        const Outcome outcome = tool(arguments);
        EXPECT_TRUE(outcome.succeeded()) << outcome.text;
        return outcome.text;
    }

    void expect_refusal(const Arguments &arguments, const std::string &part) const {
        const std::vector<std::string> before = files();
        const Outcome outcome = tool(arguments);
        EXPECT_EQ(outcome.exit_status, 2) << outcome.text;
        EXPECT_TRUE(contains(outcome.text, part));
        EXPECT_EQ(std::ranges::count(outcome.text, '\n'), 1) << outcome.text;
        EXPECT_EQ(files(), before);
    }

    // Compiles `source` as C, with these arguments after it, and runs it.
    Outcome run_c(const std::string &source, const Arguments &linking, Arguments launcher = {}) const {
        write_file(path("main.c"), source);
        Arguments compile = {"cc", "-I.", "-L.", "main.c", "-Wl,-rpath,$ORIGIN"};
        compile.insert(compile.end(), linking.begin(), linking.end());
        compile.insert(compile.end(), {"-lpthread", "-lm"});
        launcher.emplace_back("./a.out");
        const Outcome compiled = run(compile);
        return compiled.succeeded() ? run(launcher) : compiled;
    }

    fs::path path(const std::string &name) const { return folder_.path() / name; }

    std::vector<std::string> files() const {
        std::vector<std::string> names;
        for (const auto &entry : fs::recursive_directory_iterator(folder_.path())) {
            names.push_back(fs::relative(entry.path(), folder_.path()));
        }
        std::ranges::sort(names);
        return names;
    }

    void save(const std::string &name, const Tensor &tensor) const {
        write_file(path(name), tensor_file_bytes(
                                   name, tensor,
                                   Storage::of_tensor(tensor.shape, Layout::channels_first, DataType::f32)));
    }

private:
    TemporaryFolder folder_;
};

}  // namespace tilewright
