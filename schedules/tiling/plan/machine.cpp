#include "schedules/tiling/plan/machine.h"

#include "support/words.h"

namespace tilewright {

std::optional<AscendMachine> ascend_machine_named(std::string_view name) {
    AscendMachine chip;
    chip.name = lowercase(name);
    if (chip.name == "ascend910") {
        chip.family = AscendFamily::ascend910;
    } else if (chip.name == "ascend950") {
        chip.family = AscendFamily::ascend950;
        chip.l0c_bytes = 262144;
        chip.unified_buffer_bytes = 253952;
    } else if (chip.name != "ascend910b" && chip.name != "ascend910_93") {
        return std::nullopt;
    }
    return chip;
}

}  // namespace tilewright
