# `make help` lists the targets. Each directory's build.mk has its rules, and CONTRIBUTING.md the options.
SHELL := bash
.SHELLFLAGS := -o pipefail -c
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

.PHONY: all managed install dist archive setup demo check test test-all bench bench-page flame-graph fuzz stress lint clean help

all: library dropin agent command ## Build TARGET (this machine's by default) in build/TARGET

managed: $(MANAGED) ## Pack the Jitunwind NuGet package and start-up hook in build/managed; needs the .NET SDK

PREFIX ?= /usr/local
install: all ## Copy TARGET's command, headers and libraries to DESTDIR/PREFIX (/usr/local by default)
	@echo "Installing in $(DESTDIR)$(PREFIX)"
	mkdir -p "$(DESTDIR)$(PREFIX)"
	cp -RP --remove-destination $(addprefix $(OUT)/,bin include lib share) "$(DESTDIR)$(PREFIX)/"

BUILDABLE := $(filter aarch64-% $(HOST_ARCH)-%,$(TARGETS))
dist: ## Pack an archive in build/dist for each target, and the NuGet packages; needs micromamba and the .NET SDK
	@tools/setup managed $(BUILDABLE)
	@for target in $(BUILDABLE); do echo "Building $$target"; \
	    $(MAKE) -s -j$(JOBS) TARGET=$$target archive || exit; done
	@for arch in $(sort aarch64 $(HOST_ARCH)); do tar --extract --to-stdout --wildcards '*/bin/jitunwind' \
	    --file build/dist/jitunwind-$(VERSION)-$$arch-musl.tar.gz >build/obj/packed-command-$$arch || exit; done
	@tools/pack-tool build/dist $(VERSION) $(addprefix build/obj/packed-command-,$(sort aarch64 $(HOST_ARCH)))
	cp build/managed/Jitunwind.$(VERSION).nupkg build/dist/

ifeq ($(LIBC)-$(VARIANT),gnu-)
archive: $(PACKAGES) ## Pack the archive for TARGET alone
	@$(MAKE) VARIANT=portable archive
else
archive: library dropin agent $(MANUAL_PAGE) $(MANAGED) $(OBJ)/agent-without-libelf.o $(PACKED_GOAL)
	tools/dist $(OUT) jitunwind-$(VERSION)-$(TARGET) $(CROSS)strip $(OBJ)/agent-without-libelf.o $(PACKED_COMMAND)
endif

setup: ## Install what every other target needs; each one also installs its own share
	@tools/setup

demo: ## Profile a sample program on ARM64 .NET, and compare three unwinders on one sample
	@tools/setup demo
	@echo "Building the agent and the sample program for ARM64. The first time, this takes a few minutes."
	@$(MAKE) -s -j$(JOBS) TARGET=aarch64-gnu demo-programs
	@bench/demo/run

check: ## Run this machine's unit tests and the linters
	@tools/setup check
	@tests/run --check

test: ## Build every target, then run the linters and a short form of every test
	@tools/setup $(if $(THOROUGH),test-all,test)
	@tests/run

test-all: ## Run the long forms of the tests too, and build on each release of Debian
	@tools/setup test-all
	@THOROUGH=1 tests/run

bench: ## Compare unwinders; PARTS may be any of: all speed instructions bounds differential accuracy overhead dropin publish
	@tools/setup bench
	@for arch in $(sort aarch64 $(HOST_ARCH)); do echo "Building the benchmark for $$arch"; \
	    $(MAKE) -s -j$(JOBS) TARGET=$$arch-gnu bench-programs more-runtimes && \
	    $(MAKE) -s -j$(JOBS) TARGET=$$arch-musl accuracy-programs || exit; done
	@$(MAKE) -s -j$(JOBS) overhead-programs
	@bench/run parts $(PARTS)

flame-graph: command build/apps/web-$(HOST_ARCH)-10/.ready ## Draw docs/flame-graph.svg, a picture of the page, from a new profile
	@tools/setup browser
	@PYTHONPATH=bench /usr/bin/python3 -m harness.flame_graph

bench-page: command ## Time the page in Chromium, with 100,000 and a million stacks
	@tools/setup browser
	@PYTHONPATH=bench /usr/bin/python3 -m harness.page_speed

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

.PHONY: compile_commands.json
compile_commands.json: all ## Build TARGET, and list how each file that has been built for it was compiled
	$(call step,GENERATE)
	find $(OBJ) -name deps -prune -o -name '*.json' -print | sort | while read -r entry; do \
	    source=$${entry#$(OBJ)/}; [[ ! -f $${source%.json}.c ]] || cat $$entry; done | \
	    sed '1s/^/[/; $$!s/$$/,/; $$s/$$/]/' >$@

clean: ## Remove everything that was built or downloaded
	rm -rf build compile_commands.json

help: ## List these targets
	@sed -n 's/^\([a-z_.-]*\):.*## /\1\t/p' Makefile | expand -t 23
	@echo "TARGET is one of: $(TARGETS)"
