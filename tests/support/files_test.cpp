#include "support/files.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include <gtest/gtest.h>

#include "support/refusal.h"
#include "support/words.h"

namespace tilewright {
namespace {

namespace fs = std::filesystem;

// Returns the folder that it leaves, which must be the only one in `parent`.
fs::path kill_a_build_in(const fs::path &parent) {
    if (const pid_t child = fork(); child != 0) {
        waitpid(child, nullptr, 0);
        return *fs::directory_iterator(parent);
    }
    OutputFolder output(parent);
    write_file(output.add("half"), "written");
    _exit(raise(SIGKILL));
}

TEST(AbandonedFolders, AreRemovedByTheNextBuild) {
    const TemporaryFolder parent;
    const fs::path abandoned = kill_a_build_in(parent.path());
    ASSERT_TRUE(fs::exists(abandoned / "half"));
    replace_file(parent.path() / "next", "");
    EXPECT_FALSE(fs::exists(abandoned));
}

TEST(AbandonedFolders, AreToldFromLiveOnesAndFromOtherPeoples) {
    const TemporaryFolder parent;
    const fs::path abandoned = kill_a_build_in(parent.path());
    const fs::path rescued = parent.path() / "rescued";
    fs::rename(abandoned, rescued);
    fs::create_directory_symlink(rescued, abandoned);
    const fs::path lookalike = parent.path() / ".tilewright-backup";
    fs::create_directory(lookalike);
    const TemporaryFolder live(parent.path());
    const fs::path copy = parent.path() / (".tilewright-" + live.path().filename().string());
    fs::create_directory(copy);

    replace_file(parent.path() / "next", "");
    for (const fs::path &kept : {abandoned / "half", lookalike, live.path(), copy}) {
        EXPECT_TRUE(fs::exists(kept)) << kept;
    }
}

TEST(ShellWords, AreSplitAndUnquotedButNeverExpanded) {
    using Words = std::vector<std::string>;
    EXPECT_EQ(shell_words(" ccache\tgcc -DA='b c'\\ d \"\" \n"), (Words{"ccache", "gcc", "-DA=b c d", ""}));
    EXPECT_EQ(shell_words(R"('it'\''s' "\"\n" '\' $(id) *;)"), (Words{"it's", "\"\\n", "\\", "$(id)", "*;"}));
    EXPECT_THROW(shell_words("gcc 'open"), Refusal);
}

}  // namespace
}  // namespace tilewright
