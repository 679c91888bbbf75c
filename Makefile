# A thin front for the CMake presets. Each goal installs what it needs and lacks, and no more.

PRESET ?= default
JOBS ?= $(shell nproc)

.PHONY: build setup test lint demo configure
.NOTPARALLEL:

build:
	@scripts/setup build
	@$(MAKE) --no-print-directory configure
	cmake --build --preset $(PRESET) --parallel $(JOBS) --target framejet

setup:
	@scripts/setup build test lint

test:
	@scripts/setup build test
	@$(MAKE) --no-print-directory configure
	cmake --build --preset $(PRESET) --parallel $(JOBS)
	ctest --preset $(PRESET) --parallel $(JOBS)

lint:
	@scripts/setup lint
	@$(MAKE) --no-print-directory configure PRESET=default
	python3 scripts/lint.py

demo:
	@scripts/demo

# The command alone needs no GoogleTest.
configure:
	cmake --preset $(PRESET) --log-level=WARNING \
	  -DFRAMEJET_TESTS=$$(pkg-config --exists gmock && echo ON || echo OFF)
