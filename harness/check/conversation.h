#pragma once

#include <sys/types.h>

#include <array>
#include <filesystem>
#include <string>
#include <vector>

namespace tilewright {

// A program that stays running in `folder`, and takes turns with us. It starts a turn when it reads a byte,
// and ends one by writing the byte 6. Anything longer goes through files. It ends with its input.
class Conversation {
public:
    Conversation(const std::vector<std::string> &command, const std::filesystem::path &folder);
    Conversation(const Conversation &) = delete;
    Conversation &operator=(const Conversation &) = delete;
    ~Conversation();

    // Throws, with all that the program printed, if it ends instead.
    void take_turn();

    // A fork has a copy of this object, but cannot share the program.
    bool is_ours() const;

private:
    pid_t owner_, program_ = 0;
    // We keep the program's end of its input open too, so that writing can raise no SIGPIPE.
    std::array<int, 2> input_{}, output_{};
};

}  // namespace tilewright
