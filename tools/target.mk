# The compiler, the flags and the generic rules for one TARGET. CONTRIBUTING.md lists the options.
# VARIANT may be "asan", "tsan" or "fuzz" on this machine's target. On a glibc target it may be
# "portable", which builds against glibc 2.28.
TARGETS := aarch64-gnu aarch64-musl x86_64-gnu x86_64-musl
HOST_ARCH := $(shell uname -m)
HOST_LIBC := $(if $(findstring musl,$(shell cc -dumpmachine 2>/dev/null)),musl,gnu)
HOST_TARGET := $(HOST_ARCH)-$(HOST_LIBC)
TARGET ?= $(HOST_TARGET)
JOBS ?= $(shell nproc)
ifeq ($(filter $(TARGET),$(TARGETS)),)
$(error TARGET is "$(TARGET)", but must be one of: $(TARGETS))
endif
ARCH := $(firstword $(subst -, ,$(TARGET)))
LIBC := $(lastword $(subst -, ,$(TARGET)))

OUT := build/$(TARGET)$(VARIANT:%=-%)
# The asan and tsan variants share the plain build's dependencies.
DEPS := build/obj/$(TARGET)$(filter -fuzz -portable,-$(VARIANT))/deps
OBJ := build/obj/$(TARGET)$(VARIANT:%=-%)
SRC := build/src
GENERATED := build/generated
ARM64_ROOT := $(CURDIR)/build/arm64-root

# A target that depends on this is always considered out of date.
.PHONY: FORCE

# $(call quote,TEXT) makes one shell word.
quote = '$(subst ','\'',$(1))'

# A recipe starts with $(call step,VERB), which prints one short line and creates the output's
# directory. V=1 prints the commands instead, and `make -s` prints neither.
ifneq ($(V),1)
.SILENT:
ANNOUNCE := $(if $(findstring s,$(filter-out --%,$(firstword -$(MAKEFLAGS)))),,yes)
endif
step = @$(if $(ANNOUNCE),printf '  %-8s %s\n' $(1) $(patsubst $(CURDIR)/%,%,$(@:/.ready=)) && )mkdir -p $(@D)

# Everything that is compiled or downloaded waits for the packages that this target needs.
PACKAGES := build/obj/$(TARGET)/.packages
$(PACKAGES):
	@tools/setup $(TARGET)
	@mkdir -p $(@D) && touch $@

# ---- The compiler ----

# CC is used for every target that it can generate code for. Other targets use Debian's cross compiler.
CROSS := $(if $(filter $(HOST_ARCH),$(ARCH)),,$(ARCH)-linux-gnu-)
is_clang = $(findstring clang,$(shell $(1) --version 2>/dev/null))
ifeq ($(origin CC),default)
BASE_CC := $(CROSS)gcc
else ifeq ($(CROSS),)
BASE_CC := $(CC)
else ifneq ($(filter $(ARCH)-%,$(shell $(CC) -dumpmachine)),)
BASE_CC := $(CC)
else
BASE_CC := $(if $(call is_clang,$(CC)),$(CC) --target=$(ARCH)-linux-gnu,$(CROSS)gcc)
endif

TOOLCHAIN := $(PACKAGES)
ifeq ($(VARIANT),fuzz)
TARGET_CC := clang
SANITIZE := -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
DEPS_SANITIZE := -fsanitize=fuzzer-no-link,address
else ifeq ($(VARIANT),portable)
# With --sysroot alone, Debian's cross compiler would still use its own glibc.
OLD_GLIBC := $(CURDIR)/build/glibc-2.28-$(ARCH)
TOOLCHAIN := build/glibc-2.28-$(ARCH)/.ready
TARGET_CC := $(BASE_CC) --sysroot=$(OLD_GLIBC) -nostdinc -isystem $(shell $(BASE_CC) -print-file-name=include) \
    -isystem $(OLD_GLIBC)/usr/include -B$(OLD_GLIBC)/usr/lib64 -L$(OLD_GLIBC)/usr/lib64 -L$(OLD_GLIBC)/lib64
$(TOOLCHAIN): tools/old-glibc | $(PACKAGES)
	$(call step,FETCH)
	tools/old-glibc $(ARCH) $(@D)
else ifneq ($(filter $(HOST_LIBC),$(LIBC))$(findstring musl,$(BASE_CC)),)
TARGET_CC := $(BASE_CC)
else ifneq ($(call is_clang,$(BASE_CC)),)
$(error Building for musl on a glibc machine needs GCC, but CC is "$(CC)")
else ifeq ($(CROSS),)
TARGET_CC := $(if $(filter gcc,$(BASE_CC)),musl-gcc,$(BASE_CC) -specs=/usr/lib/$(ARCH)-linux-musl/musl-gcc.specs) \
    -Wl,--eh-frame-hdr
else
TOOLCHAIN := build/obj/$(TARGET)/musl.specs
TARGET_CC := $(BASE_CC) -specs=$(CURDIR)/$(TOOLCHAIN) -Wl,--eh-frame-hdr
$(TOOLCHAIN): $(ARM64_ROOT)/.ready tools/target.mk
	$(call step,GENERATE)
	sed -E 's#(^| |-L)/usr/#\1$(ARM64_ROOT)/usr/#g; s#^-L#&$(ARM64_ROOT)/lib/aarch64-linux-musl &#' \
	    $(ARM64_ROOT)/usr/lib/aarch64-linux-musl/musl-gcc.specs >$@
endif
IS_CLANG := $(call is_clang,$(TARGET_CC))
ifeq ($(VARIANT),asan)
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all
else ifeq ($(VARIANT),tsan)
SANITIZE := -fsanitize=thread $(if $(IS_CLANG),,-Wno-tsan)
endif

# ---- Flags ----

# The user's flags reach the dependencies too. By default those have no debug information.
DEPS_CFLAGS := $(if $(filter undefined,$(origin CFLAGS)),-O2,$(CFLAGS))
CFLAGS ?= -O2 -g
# For code that seldom runs, and never in a signal handler. It is optimised for size, unless the user
# has asked for a level other than -O2. On ARM64, -fplt makes each call one instruction instead of three.
FOR_SIZE := $(if $(filter -O2,$(CFLAGS)),-Os) -fplt

# These come before CFLAGS, which can therefore override them. `HARDENING=` turns them all off.
HARDENING ?= -fstack-protector-strong $(if $(filter aarch64,$(ARCH)),-mbranch-protection=standard,-fcf-protection)

# -fno-plt: a signal handler must never enter the loader's lazy binding, even if the program that
#     links libjitunwind.a uses it.
# -fno-lto: objcopy, which hides the library's internal symbols, works only on machine code.
CODE_FLAGS := -fPIC -fno-plt -fno-lto -fvisibility=hidden -ffunction-sections -fdata-sections \
    -fasynchronous-unwind-tables -ffile-prefix-map=$(CURDIR)=. -D_GNU_SOURCE \
    $(if $(filter aarch64,$(ARCH)),-mno-outline-atomics)
# We name constants with enums, which C treats as int. Clang's -Wconversion applies C++'s stricter rules to them.
WARNINGS := -std=gnu11 -Wall -Wextra -Wconversion -Wshadow $(if $(WERROR),-Werror) \
    $(if $(IS_CLANG),-Wno-enum-enum-conversion -Wno-enum-float-conversion)
LINK := $(TARGET_CC) $(CFLAGS) $(SANITIZE) $(LDFLAGS) \
    -Wl,--gc-sections,--build-id,-z,now,-z,relro,-z,noexecstack
LINK_SHARED := $(LINK) -shared -Wl,-z,defs

# glibc warns about each function of a static program that may load a library, such as getaddrinfo.
# This hides those warnings. A failed link still fails, because the Makefile sets pipefail.
HIDE_STATIC_WARNINGS := 2>&1 | sed -e '/: in function /d; /in statically linked applications/d' \
    -e '/the message above does not take/d; /DWARF error/d' >&2

GO_BUILD := CGO_ENABLED=1 CC=$(CROSS)gcc GOARCH=$(if $(filter aarch64,$(ARCH)),arm64,amd64) GOTOOLCHAIN=local \
    GO111MODULE=off GOCACHE=$(CURDIR)/build/go-cache go build

# Everything that is compiled depends on this file, which is rewritten when the compiler or a flag changes.
FLAGS_FILE := $(DEPS)/flags
FLAGS := $(strip $(TARGET_CC) $(HARDENING) $(CPPFLAGS) $(CFLAGS) $(CODE_FLAGS) $(LDFLAGS))
ifneq ($(FLAGS),$(shell cat $(FLAGS_FILE) 2>/dev/null))
$(FLAGS_FILE): FORCE
endif
$(FLAGS_FILE): | $(TOOLCHAIN)
	@mkdir -p $(@D) && printf '%s\n' $(call quote,$(FLAGS)) >$@

# ---- Compiling ----

# $(call objects,SOURCES) names their objects. Each build.mk sets INCLUDES for its own objects, and
# may add other flags to it.
objects = $(patsubst %,$(OBJ)/%.o,$(basename $(1)))

# Test and benchmark programs are not hardened, since the shape of their frames is what they test.
COMPILE = $(TARGET_CC) $(if $(filter bench/% tests/%,$<),,$(HARDENING)) $(CPPFLAGS) $(CFLAGS) $(CODE_FLAGS) \
    $(WARNINGS) $(SANITIZE) $(INCLUDES) -c -o $@ $<

json_string = "$(subst ",\",$(subst \,\\,$(1)))"
COMPILE_ENTRY = {"directory": $(call json_string,$(CURDIR)), "file": "$<", "command": $(call json_string,$(COMPILE))}

# Beside each object are its headers (.d) and its entry for compile_commands.json (.json). An object
# that was compiled without -Werror also has a marker (.unchecked), and WERROR=1 compiles it again.
$(OBJ)/%.o: %.c $(FLAGS_FILE)
	$(call step,CC)
	@printf '%s\n' $(call quote,$(COMPILE_ENTRY)) >$(@:.o=.json)
	$(COMPILE) -MMD -MP
	@$(if $(WERROR),rm -f,touch) $(@:.o=.unchecked)

$(OBJ)/%.o: %.S $(FLAGS_FILE)
	$(call step,AS)
	$(COMPILE)

BY_PRODUCTS := $(shell find $(OBJ) -name deps -prune -o \( -name '*.d' -o -name '*.unchecked' \) -print 2>/dev/null)
-include $(filter %.d,$(BY_PRODUCTS))
ifneq ($(WERROR),)
$(patsubst %.unchecked,%.o,$(filter %.unchecked,$(BY_PRODUCTS))): FORCE
endif

# ---- What the tests run on ----

$(ARM64_ROOT)/.ready: | $(PACKAGES)
	$(call step,FETCH)
	tools/sysroot $(@D) libc6 libstdc++6 zlib1g musl-dev busybox-static libcriterion-dev

build/arm64-kernel/.ready:
	$(call step,FETCH)
	tools/sysroot $(@D) linux-image-arm64

build/arm64-old-kernel/.ready:
	$(call step,FETCH)
	DEBIAN_RELEASE=bullseye tools/sysroot $(@D) linux-image-arm64

# $(call dotnet_app,NAME,DIRECTORY,PREREQUISITES) defines the rule for build/apps/NAME-ARCH-VERSION, a
# self-contained .NET program.
define dotnet_app
build/apps/$(1)-%/.ready: $(wildcard $(2)/*.cs $(2)/*.csproj) Directory.Build.props $(3)
	tools/publish $(2) $$(@D) $$(subst -, ,$$*)
endef
