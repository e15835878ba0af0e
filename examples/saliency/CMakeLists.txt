# Run train.py in this folder first. Then:   cmake -B build -DTilewright_DIR="$(tilewright --cmake-dir)"
cmake_minimum_required(VERSION 3.21)
project(Saliency LANGUAGES C)

find_package(Tilewright REQUIRED)
tilewright_add_network(net MODEL saliency.network)

add_executable(saliency saliency.c)
target_link_libraries(saliency PRIVATE net)

# The weights go beside the program.
add_custom_command(TARGET saliency POST_BUILD
    COMMAND "${CMAKE_COMMAND}" -E copy "$<TARGET_PROPERTY:net,TILEWRIGHT_WEIGHTS>" "$<TARGET_FILE_DIR:saliency>"
    VERBATIM)
