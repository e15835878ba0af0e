# Run export.py in this folder first. Then:   cmake -B build -DTilewright_DIR="$(tilewright --cmake-dir)"
cmake_minimum_required(VERSION 3.21)
project(Classify LANGUAGES C)

find_package(Tilewright REQUIRED)
tilewright_add_network(resnet MODEL model.onnx)

add_executable(classify classify.c)
target_link_libraries(classify PRIVATE resnet)

# The weights go beside the program.
add_custom_command(TARGET classify POST_BUILD
    COMMAND "${CMAKE_COMMAND}" -E copy "$<TARGET_PROPERTY:resnet,TILEWRIGHT_WEIGHTS>" "$<TARGET_FILE_DIR:classify>"
    VERBATIM)
