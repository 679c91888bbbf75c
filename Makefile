# A thin front for the CMake presets. Each goal installs what it needs and lacks, and no more.

PRESET ?= default
JOBS ?= $(shell nproc)

.PHONY: build setup test lint demo configure
.NOTPARALLEL:

build:
	@scripts/setup build
	@$(MAKE) --no-print-directory configure TESTS=OFF
	cmake --build --preset $(PRESET) --parallel $(JOBS) --target framejet

setup:
	@scripts/setup build test lint

test:
	@scripts/setup build test
	@$(MAKE) --no-print-directory configure TESTS=ON
	cmake --build --preset $(PRESET) --parallel $(JOBS)
	ctest --preset $(PRESET) --parallel $(JOBS)

lint:
	@scripts/setup lint
	@$(MAKE) --no-print-directory configure TESTS=ON PRESET=default
	python3 scripts/lint.py

demo:
	@scripts/demo

configure:
	cmake --preset $(PRESET) -DFRAMEJET_TESTS=$(TESTS) --log-level=WARNING
