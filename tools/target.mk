# The compiler and flags for one TARGET. VARIANT may be "asan", "tsan" or "fuzz", on this machine's
# target, or "portable" on glibc.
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
# Dependencies are not built again for a sanitizer.
DEPS := build/obj/$(TARGET)$(filter -fuzz -portable,-$(VARIANT))/deps
OBJ := build/obj/$(TARGET)$(VARIANT:%=-%)
SRC := build/src
GENERATED := build/generated
ARM64_ROOT := $(CURDIR)/build/arm64-root

# Everything that is compiled or downloaded waits for the packages that this target needs.
PACKAGES := build/obj/$(TARGET)/.packages
$(PACKAGES):
	@tools/setup $(TARGET)
	@mkdir -p $(@D) && touch $@

TOOLCHAIN := $(PACKAGES)
CROSS := $(if $(filter $(HOST_ARCH),$(ARCH)),,$(ARCH)-linux-gnu-)
ifeq ($(VARIANT),fuzz)
TARGET_CC := clang
SANITIZE := -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
DEPS_SANITIZE := -fsanitize=fuzzer-no-link,address
else ifeq ($(VARIANT),portable)
# --sysroot alone leaves Debian's cross compiler with its own glibc.
OLD_GLIBC := $(CURDIR)/build/glibc-2.28-$(ARCH)
TOOLCHAIN := build/glibc-2.28-$(ARCH)/.ready
TARGET_CC := $(CROSS)gcc --sysroot=$(OLD_GLIBC) -nostdinc -isystem $(shell $(CROSS)gcc -print-file-name=include) \
    -isystem $(OLD_GLIBC)/usr/include -B$(OLD_GLIBC)/usr/lib64 -L$(OLD_GLIBC)/usr/lib64 -L$(OLD_GLIBC)/lib64
$(TOOLCHAIN): tools/old-glibc | $(PACKAGES)
	tools/old-glibc $(ARCH) $(@D)
else ifeq ($(LIBC),$(HOST_LIBC))
TARGET_CC := $(CROSS)gcc
else ifeq ($(CROSS),)
TARGET_CC := musl-gcc -Wl,--eh-frame-hdr
else
TOOLCHAIN := build/obj/$(TARGET)/musl.specs
TARGET_CC := $(CROSS)gcc -specs=$(CURDIR)/$(TOOLCHAIN) -Wl,--eh-frame-hdr
$(TOOLCHAIN): $(ARM64_ROOT)/.ready tools/target.mk
	@mkdir -p $(@D)
	sed -E 's#(^| |-L)/usr/#\1$(ARM64_ROOT)/usr/#g; s#^-L#&$(ARM64_ROOT)/lib/aarch64-linux-musl &#' \
	    $(ARM64_ROOT)/usr/lib/aarch64-linux-musl/musl-gcc.specs >$@
endif
ifeq ($(VARIANT),asan)
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all
else ifeq ($(VARIANT),tsan)
SANITIZE := -fsanitize=thread -Wno-tsan
endif

$(ARM64_ROOT)/.ready: | $(PACKAGES)
	tools/sysroot $(@D) libc6 libstdc++6 zlib1g musl-dev busybox-static libcriterion-dev

CFLAGS ?= -O2 -g
# No call from a signal handler may go through the loader's lazy binding, even in a static link.
CODE_FLAGS := -fPIC -fno-plt -fvisibility=hidden -ffunction-sections -fdata-sections \
    -fasynchronous-unwind-tables -ffile-prefix-map=$(CURDIR)=. -D_GNU_SOURCE \
    $(if $(filter aarch64,$(ARCH)),-mno-outline-atomics)
WARNINGS := -std=gnu11 -Wall -Wextra -Wconversion -Wshadow -Werror
LINK := $(TARGET_CC) $(SANITIZE) $(LDFLAGS) -Wl,--gc-sections,--build-id,-z,now,-z,relro,-z,noexecstack
LINK_SHARED := $(LINK) -shared -Wl,-z,defs

GO_BUILD := CGO_ENABLED=1 CC=$(CROSS)gcc GOARCH=$(if $(filter aarch64,$(ARCH)),arm64,amd64) GOTOOLCHAIN=local \
    GO111MODULE=off GOCACHE=$(CURDIR)/build/go-cache go build

# $(call objects,SOURCES). Each folder sets INCLUDES for its objects.
objects = $(patsubst %,$(OBJ)/%.o,$(basename $(1)))

$(OBJ)/%.o: %.c | $(TOOLCHAIN)
	@mkdir -p $(@D)
	$(TARGET_CC) $(CFLAGS) $(CODE_FLAGS) $(WARNINGS) $(SANITIZE) $(INCLUDES) -MMD -MP -c -o $@ $<

$(OBJ)/%.o: %.S | $(TOOLCHAIN)
	@mkdir -p $(@D)
	$(TARGET_CC) -c -o $@ $<

-include $(shell find $(OBJ) -name '*.d' -not -path '*/deps/*' 2>/dev/null)

build/arm64-kernel/.ready:
	tools/sysroot $(@D) linux-image-arm64

build/arm64-old-kernel/.ready:
	DEBIAN_RELEASE=bullseye tools/sysroot $(@D) linux-image-arm64

# $(call dotnet_app,NAME,FOLDER,PREREQUISITES) makes build/apps/NAME-ARCH-VERSION, self-contained.
define dotnet_app
build/apps/$(1)-%/.ready: $(wildcard $(2)/*.cs $(2)/*.csproj) Directory.Build.props $(3)
	tools/publish $(2) $$(@D) $$(subst -, ,$$*)
endef
