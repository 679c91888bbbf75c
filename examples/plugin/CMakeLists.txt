# A project of its own: a plugin needs framejet's one C header, and nothing else.
#
#   cmake -S . -B build -DFRAMEJET_INCLUDE_DIR=/path/to/framejet/include && cmake --build build

cmake_minimum_required(VERSION 3.22)
project(threshold_pool LANGUAGES CXX)

find_path(FRAMEJET_INCLUDE_DIR framejet/plugin.h HINTS ../../include REQUIRED)

add_library(threshold_pool MODULE threshold_pool.cpp)
target_include_directories(threshold_pool PRIVATE ${FRAMEJET_INCLUDE_DIR})
target_compile_features(threshold_pool PRIVATE cxx_std_17)
