cmake_minimum_required(VERSION 3.21)
project(saxpy LANGUAGES HIP)

add_executable(saxpy ../saxpy.hip)

enable_testing()
add_test(NAME saxpy COMMAND saxpy)
set_tests_properties(saxpy PROPERTIES PASS_REGULAR_EXPRESSION "0 3 6 \\.\\.\\. 3069")
