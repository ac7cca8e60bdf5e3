# `make help` lists the targets. Each folder's build.mk has its rules.
MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.SECONDARY:
.DEFAULT_GOAL := all

include tools/target.mk
include deps/build.mk
include libjitunwind/build.mk
include libjitunwind/libunwind/build.mk
include profile/build.mk
include agent/build.mk
include cli/build.mk
include tests/musl/build.mk
include bench/build.mk
include fuzz/build.mk
include tests/build.mk

.PHONY: all managed install dist archive setup demo test bench flame-graph fuzz stress lint clean help

all: library dropin agent command ## Build TARGET (this machine's by default) in build/TARGET

managed: $(MANAGED) ## Pack the Jitunwind NuGet package and start-up hook in build/managed; needs the .NET SDK

PREFIX ?= /usr/local
install: all ## Copy TARGET's command, headers and libraries to DESTDIR/PREFIX (/usr/local by default)
	mkdir -p "$(DESTDIR)$(PREFIX)"
	cp -RP --remove-destination $(addprefix $(OUT)/,bin include lib share) "$(DESTDIR)$(PREFIX)/"

BUILDABLE := $(filter aarch64-% $(HOST_ARCH)-%,$(TARGETS))
dist: ## Pack an archive in build/dist for each target; those for glibc need micromamba
	@tools/setup managed $(BUILDABLE)
	@for target in $(BUILDABLE); do echo "Building $$target"; \
	    $(MAKE) -s -j$(JOBS) TARGET=$$target archive || exit; done

ifeq ($(LIBC)-$(VARIANT),gnu-)
archive: $(PACKAGES) ## Pack TARGET's alone
	@$(MAKE) VARIANT=portable archive
else
archive: library dropin agent $(MANUAL_PAGE) $(MANAGED) $(OBJ)/agent-without-libelf.o $(PACKED_COMMAND)
	tools/dist $(OUT) jitunwind-$(VERSION)-$(TARGET) $(CROSS)strip $(filter %.o,$^) $(PACKED_COMMAND) $(COMMAND_OBJECT)
endif

setup: ## Install what every other target needs; each one also installs its own share
	@tools/setup

demo: ## Profile a sample program on ARM64 .NET, and compare three unwinders on one sample
	@tools/setup demo
	@echo "Building the agent and the sample program for ARM64. The first time, this takes a few minutes."
	@$(MAKE) -s -j$(JOBS) TARGET=aarch64-gnu demo-programs
	@bench/demo/run

test: setup ## Build every target, then run the linters and every test
	@tests/run

bench: ## Compare unwinders; PARTS may be any of: all speed instructions bounds differential accuracy overhead publish
	@tools/setup bench
	@for arch in $(sort aarch64 $(HOST_ARCH)); do echo "Building the benchmark for $$arch"; \
	    $(MAKE) -s -j$(JOBS) TARGET=$$arch-gnu bench-programs && \
	    $(MAKE) -s -j$(JOBS) TARGET=$$arch-musl accuracy-programs || exit; done
	@$(MAKE) -s -j$(JOBS) overhead-programs
	@bench/run parts $(PARTS)

flame-graph: command build/apps/web-$(HOST_ARCH)-10/.ready ## Draw docs/flame-graph.svg from a new profile
	@PYTHONPATH=bench python3 -m harness.flame_graph

FUZZ_SECONDS ?= 600
fuzz: ## Run each fuzzer for FUZZ_SECONDS, or those in FUZZERS
	@tools/setup fuzz
	@echo "Building the fuzzers"
	@$(MAKE) -s -j$(JOBS) VARIANT=fuzz fuzzers
	@printf '%s\n' $(or $(FUZZERS),$(FUZZ_SOURCES:fuzz/%.c=%)) | xargs -P $(JOBS) -n 1 fuzz/run $(FUZZ_SECONDS)

stress: ## Run the hostile hosts, faults and model checks; SOAK_MINUTES=30 sets the soak's length
	@tools/setup stress
	@tests/run --stress

lint: ## Run the formatters' checks, the linters and the type checker
	@tools/setup lint
	@tools/lint

clean: ## Remove everything that was built or downloaded
	rm -rf build

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' $(MAKEFILE_LIST) | expand -t 12
	@echo "TARGET is one of: $(TARGETS)"
