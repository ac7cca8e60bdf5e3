# Recipes for the dependencies. Most are compiled file by file, without their own build systems, so that
# only the parts that we use are built. CONTRIBUTING.md says how to update one.
DEPS_CC := $(TARGET_CC) $(HARDENING) $(CPPFLAGS) $(DEPS_CFLAGS) $(CODE_FLAGS) $(DEPS_SANITIZE) -w

.SECONDEXPANSION:
$(SRC)/%/.ready: deps/sources $$(sort $$(wildcard deps/patches/$$*/*.patch)) | $(PACKAGES)
	$(call step,UNPACK)
	deps/fetch $* $(@D) $(filter %.patch,$^)

$(SRC)/libunwind-stock/.ready: deps/sources | $(PACKAGES)
	$(call step,UNPACK)
	deps/fetch libunwind $(@D)

# $(call dependency,NAME,FILES,FLAGS) sets NAME_OBJECTS.
define dependency
$(1)_OBJECTS := $(patsubst %,$(DEPS)/$(1)/%.o,$(2))
$$($(1)_OBJECTS): $(DEPS)/$(1)/%.o: $(SRC)/$(1)/.ready $(FLAGS_FILE)
	$$(call step,CC)
	$(DEPS_CC) $(3) -c -o $$@ $(SRC)/$(1)/$$*.c
endef

# No walk decodes the other architecture's code, so that part is built for size.
FOREIGN_CAPSTONE := $(if $(filter aarch64,$(ARCH)),X86,AArch64)
CAPSTONE_SIZE = $(if $(findstring /$(FOREIGN_CAPSTONE)/,$@),$(filter -Os,$(FOR_SIZE)))
CAPSTONE_FLAGS := -I$(SRC)/capstone/include -I$(GENERATED) -DCAPSTONE_X86_ATT_DISABLE -DCAPSTONE_STATIC -DNDEBUG \
    -U_FORTIFY_SOURCE
$(eval $(call dependency,capstone,cs utils Mapping MCInst MCInstrDesc MCRegisterInfo SStream \
    $(addprefix arch/AArch64/AArch64,BaseInfo Disassembler InstPrinter Mapping Module) \
    $(addprefix arch/X86/X86,Disassembler DisassemblerDecoder InstPrinterCommon IntelInstPrinter \
    Mapping Module),$(CAPSTONE_FLAGS) -DCAPSTONE_HAS_ARM64 -DCAPSTONE_HAS_X86 $$(CAPSTONE_SIZE)))

# The agent decodes only its own process's code. It leaves out the other architecture, which is a megabyte.
NATIVE_CAPSTONE := $(DEPS)/capstone/cs-native.o \
    $(filter-out %/cs.o $(DEPS)/capstone/arch/$(FOREIGN_CAPSTONE)/%,$(capstone_OBJECTS))
$(DEPS)/capstone/cs-native.o: $(SRC)/capstone/.ready $(FLAGS_FILE)
	$(call step,CC)
	$(DEPS_CC) $(CAPSTONE_FLAGS) -DCAPSTONE_HAS_$(if $(filter aarch64,$(ARCH)),ARM64,X86) -c -o $@ $(<D)/cs.c

$(capstone_OBJECTS): $(GENERATED)/AArch64Rows.insns.inc $(GENERATED)/X86Rows.insns.inc

$(GENERATED)/%Rows.insns.inc: $(SRC)/capstone/.ready deps/capstone/share_rows.awk
	$(call step,GENERATE)
	awk -v rows=$(@D)/$*Rows.inc -f deps/capstone/share_rows.awk \
	    $(SRC)/capstone/arch/$*/$*MappingInsn.inc >$@

$(eval $(call dependency,zlib,adler32 crc32 deflate trees zutil inflate inffast inftrees,$(FOR_SIZE)))

$(eval $(call dependency,protobuf-c,protobuf-c/protobuf-c,$(FOR_SIZE) -DNDEBUG))

# The C library's ctype.h stands in for safe-ctype.c, whose licence lacks the demanglers' permission to link.
$(eval $(call dependency,libiberty,libiberty/cp-demangle libiberty/rust-demangle,$(FOR_SIZE) -I$(SRC)/libiberty/include \
    -DSAFE_CTYPE_H -include ctype.h -DISDIGIT=isdigit -DISLOWER=islower -DISUPPER=isupper -DISALNUM=isalnum \
    -DHAVE_STDLIB_H -DHAVE_STRING_H -DHAVE_LIMITS_H -DHAVE_ALLOCA_H))

$(eval $(call dependency,elfutils,lib/eu-search $(addprefix libelf/,elf_begin elf_end elf_error \
    elf_version elf_memory elf_readall elf_getdata elf_getscn elf_nextscn elf_strptr elf_compress \
    elf_getphdrnum elf_getshdrnum elf_getshdrstrndx elf32_getphdr elf64_getphdr elf32_getshdr elf64_getshdr \
    elf32_fsize elf64_fsize elf32_xlatetom elf64_xlatetom elf32_getchdr elf64_getchdr gelf_fsize \
    gelf_getchdr gelf_getehdr gelf_getnote gelf_getphdr gelf_getshdr gelf_getsym gelf_xlate \
    gelf_xlatetof elf32_xlatetof elf64_xlatetof libelf_next_prime),$(FOR_SIZE) -DHAVE_CONFIG_H -Ideps/elfutils -I$(SRC)/elfutils/lib \
    -I$(SRC)/elfutils/libelf -I$(SRC)/zlib))
$(elfutils_OBJECTS): $(SRC)/zlib/.ready deps/elfutils/config.h

$(eval $(call dependency,cjson,cJSON,$(FOR_SIZE)))

# These two run once a period, on a thread that is never sampled, so they are built for size.
MBEDTLS_FLAGS := $(FOR_SIZE) -fno-asynchronous-unwind-tables -fno-unwind-tables -Ideps -DMBEDTLS_CONFIG_FILE='<mbedtls/config.h>' -I$(SRC)/mbedtls/include
$(eval $(call dependency,mbedtls,$(addprefix library/,aes asn1parse asn1write base64 bignum bignum_core \
    chacha20 chachapoly cipher cipher_wrap constant_time ctr_drbg ecdh ecdsa ecp ecp_curves entropy \
    entropy_poll error gcm hkdf md oid pem pk pk_ecc pk_wrap pkparse pkwrite platform_util poly1305 \
    psa_crypto $(addprefix psa_crypto_,aead cipher client driver_wrappers_no_static ecp hash mac rsa \
    random slot_management) psa_util rsa rsa_alt_helpers sha1 sha256 sha512 $(addprefix ssl_,ciphersuites client \
    msg tls tls12_client tls13_client tls13_generic tls13_keys) version x509 x509_crt),$(MBEDTLS_FLAGS)))
$(mbedtls_OBJECTS): deps/mbedtls/config.h

# Leaving out curl's trace messages saves space. strerror.c keeps its texts, which the agent logs.
CURL_FLAGS = $(MBEDTLS_FLAGS) -DHAVE_CONFIG_H -DBUILDING_LIBCURL -DCURL_STATICLIB -Ideps/curl \
    -I$(SRC)/curl/include -I$(SRC)/curl/lib $(if $(filter %/strerror.o,$@),,-DCURL_DISABLE_VERBOSE_STRINGS)
$(eval $(call dependency,curl,$(addprefix lib/,api bufq bufref cfilters conncache connect content_encoding \
    creds cshutdn curl_addrinfo curl_share curl_trc cw-out cw-pause dynhds easy escape getenv getinfo hash \
    headers hmac http http1 http_chunks http_proxy idn llist mprintf multi multi_ev multi_ntfy parsedate peer \
    progress protocol proxy ptrarray rand ratelimit request select sendf setopt sha256 slist socks splay \
    strcase strequal strerror transfer u8_strset uint-bset uint-spbset uint-table url urlapi vauth/vauth vquic/vquic \
    $(addprefix cf-,h1-proxy haproxy https-connect ip-happy setup socket) \
    $(addprefix curlx/,base64 dynbuf inet_ntop inet_pton nonblock strcopy strdup strerr strparse timediff \
    timeval wait warnless) $(addprefix vdns/,cf-dns dnscache hostip hostip6) \
    $(addprefix vtls/,cipher_suite keylog mbedtls vtls vtls_config vtls_scache x509asn1)),$$(CURL_FLAGS)))
$(curl_OBJECTS): $(SRC)/mbedtls/.ready deps/mbedtls/config.h deps/curl/curl_config.h

# libunwind is built by its own makefiles. They must not inherit the variables on our command line,
# which follow "--" in MAKEFLAGS and would replace the flags that configure chose.
OWN_VARIABLES := MAKEFLAGS="$${MAKEFLAGS%%-- *}"
# $(call libunwind_flags,EXTRA_CFLAGS)
libunwind_flags = --host=$(ARCH)-linux-$(LIBC) CC=$(call quote,$(TARGET_CC)) CPPFLAGS=$(call quote,$(CPPFLAGS)) \
    CFLAGS=$(call quote,$(strip $(1))) LDFLAGS=$(call quote,$(LDFLAGS)) \
    $(addprefix --disable-,documentation minidebuginfo zlibdebuginfo dependency-tracking cxx-exceptions)

# Two static installations: "libunwind" is patched, and "libunwind-stock" is what the benchmark and
# the tests compare us with.
LIBUNWIND_EXTRAS := coredump ptrace setjmp
LIBUNWIND_OPTIONS := --prefix=/ --with-pic --disable-shared --disable-tests
$(DEPS)/install-libunwind/.ready: LIBUNWIND_OPTIONS += $(LIBUNWIND_EXTRAS:%=--enable-%)
# A stack protector would take unw_step to the very edge of the 1.5 KiB of stack that a walk may use.
$(DEPS)/install-libunwind/.ready: LIBUNWIND_FLAGS := $(HARDENING) -fno-stack-protector -DCONFIG_DYN_PROVIDER
$(DEPS)/install-libunwind-stock/.ready: LIBUNWIND_OPTIONS += --enable-per-thread-cache --disable-debug-frame \
    $(LIBUNWIND_EXTRAS:%=--disable-%)
$(DEPS)/install-%/.ready: $(SRC)/%/.ready $(FLAGS_FILE)
	rm -rf $(@D)
	$(call step,BUILD)
	mkdir $(@D)/work
	cd $(@D)/work && { $(CURDIR)/$(SRC)/$*/configure $(LIBUNWIND_OPTIONS) $(call libunwind_flags,$(LIBUNWIND_FLAGS) \
	    $(DEPS_CFLAGS) -fno-plt -fno-lto $(filter -m% -ffile%,$(CODE_FLAGS))) && \
	    $(OWN_VARIABLES) $(MAKE) install DESTDIR=$(CURDIR)/$(@D); } >log 2>&1 || { tail -n 30 log; exit 1; }
	touch $@

# libunwind's own test programs, and the stock shared libraries that they are linked against.
$(DEPS)/libunwind-tests/.ready: $(SRC)/libunwind-stock/.ready $(FLAGS_FILE)
	rm -rf $(@D)
	$(call step,BUILD)
	cd $(@D) && export $(OWN_VARIABLES) && { $(CURDIR)/$(<D)/configure $(call libunwind_flags,$(DEPS_CFLAGS)) \
	    CXX=$(CROSS)g++ $(LIBUNWIND_EXTRAS:%=--enable-%) --disable-static && \
	    $(MAKE) && $(MAKE) -C tests check TESTS= && $(MAKE) -s -C tests --eval \
	    'list: ; @echo $$(TESTS) >list' list; } >log 2>&1 || { tail -n 30 log; exit 1; }
	touch $@

# gperftools's CPU profiler, for the tests. Debian's ARM64 build of it does not use libunwind.
GPERFTOOLS := $(addprefix $(SRC)/gperftools/src/,profiler.cc profile-handler.cc profiledata.cc \
    stacktrace.cc fake_stacktrace_scope.cc maybe_threads.cc $(addprefix base/,elf_mem_image.cc vdso_support.cc sysinfo.cc \
    logging.cc spinlock.cc spinlock_internal.cc))
$(DEPS)/libprofiler.so.0: $(SRC)/gperftools/.ready deps/gperftools/config.h $(DEPS)/libunwind-tests/.ready
	$(call step,LINK)
	$(CROSS)g++ -O2 -w -shared -fPIC -Ideps/gperftools -I$(SRC)/gperftools/src -o $@ $(GPERFTOOLS) \
	    -x c $(SRC)/gperftools/src/base/dynamic_annotations.c \
	    -I$(DEPS)/libunwind-tests/include -I$(SRC)/libunwind-stock/include \
	    -L$(DEPS)/libunwind-tests/src/.libs -lunwind -Wl,-z,defs
