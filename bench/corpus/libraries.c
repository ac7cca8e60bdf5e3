/* Usage: libraries openssl|gmp|pcre2|go
 * A corpus workload that calls a library directly. The libraries' own programs would use up all
 * their steps on starting up. */
#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef uintptr_t word;
typedef word function(word, word, word, word, word, word, word);

static void *library;

/* Calls a function of the library by name. Each one that is used here takes at most seven
 * word-sized arguments. */
static word call_with(const char *name, const word *arguments)
{
    function *found;
    *(void **)&found = dlsym(library, name);
    if (!found) {
        (void)fprintf(stderr, "%s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    return found(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5],
                 arguments[6]);
}
#define CALL(name, ...) call_with(#name, (const word[7]){__VA_ARGS__})

static void use_openssl(void)
{
    static uint64_t storage[4][128];
    word state = (word)storage[0];
    word in = (word)storage[1];
    word out = (word)storage[2];
    word vector = (word)storage[3];
    CALL(SHA1_Init, state);
    CALL(SHA1_Update, state, in, 300);
    CALL(SHA256_Init, state);
    CALL(SHA256_Update, state, in, 300);
    CALL(SHA512_Init, state);
    CALL(SHA512_Update, state, in, 300);
    CALL(MD5_Init, state);
    CALL(MD5_Update, state, in, 130);
    CALL(AES_set_encrypt_key, in, 128, state);
    CALL(AES_cbc_encrypt, in, out, 64, state, vector, 1);
    word gcm = CALL(CRYPTO_gcm128_new, state, (word)dlsym(library, "AES_encrypt"));
    CALL(CRYPTO_gcm128_setiv, gcm, vector, 12);
    CALL(CRYPTO_gcm128_aad, gcm, in, 400);
    memset(storage[1], 0x6b, sizeof storage[1]);
    word numbers = CALL(BN_CTX_new, 0);
    word result = CALL(BN_new, 0);
    for (word size = 32; size <= 128; size *= 2) {
        word modulus = CALL(BN_bin2bn, in, size, 0);
        CALL(BN_mod_exp_mont_consttime, result, CALL(BN_bin2bn, in, size - 3, 0),
             CALL(BN_bin2bn, in, 1, 0), modulus, numbers, 0);
    }
}

static void use_gmp(void)
{
    static uint64_t storage[4][2];
    static char digits[4096];
    word a = (word)storage[0];
    word b = (word)storage[1];
    word c = (word)storage[2];
    word d = (word)storage[3];
    CALL(__gmpz_inits, a, b, c, d);
    for (word size = 40; size <= 640; size *= 2) {
        CALL(__gmpz_fac_ui, a, size);
        CALL(__gmpz_fib_ui, b, 5 * size + 1);
        CALL(__gmpz_mul, c, a, b);
        CALL(__gmpz_sqrt, d, c);
        CALL(__gmpz_tdiv_qr, a, c, c, d);
        CALL(__gmpz_gcd, c, d, b);
        CALL(__gmpz_get_str, (word)digits, 10, d);
        CALL(__gmpz_set_str, a, (word)digits, 10);
    }
}

enum { PATTERNS = 4, PCRE2_UTF_AND_UCP = 0xa0000 };
static word patterns[PATTERNS];

static void compile_patterns(void)
{
    static const char *const sources[PATTERNS] = {
        "\\b(\\w+)\\s+\\1\\b", "(?i)\\p{Lu}\\X+É(?=\\R|\\h)", "\\((?:[^()]++|(?R))*\\)",
        "(?<=\\d)(?:[a-zé]{2,}?|\\d+)+\\.$"};
    for (size_t i = 0; i < PATTERNS; i++) {
        word errors[2];
        patterns[i] = CALL(pcre2_compile_8, (word)sources[i], strlen(sources[i]), PCRE2_UTF_AND_UCP,
                           (word)errors, (word)(errors + 1));
        if ((int)CALL(pcre2_jit_compile_8, patterns[i], 1) != 0)
            exit(EXIT_FAILURE);
    }
}

static void use_pcre2(void)
{
    static const char text[] = "Un café (très (bien) fait) à 3été42. The the über über end 7ab.";
    word matches = CALL(pcre2_match_data_create_8, 8);
    for (size_t i = 0; i < PATTERNS; i++)
        CALL(pcre2_match_8, patterns[i], (word)text, strlen(text), 0, 0, matches);
}

static void stop_for_good(int number)
{
    (void)number;
    for (;;)
        pause();
}

static void use_go(void)
{
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = stop_for_good, .sa_flags = SA_ONSTACK},
              NULL);
    CALL(work, 0);
}

static const struct use {
    const char *name;
    const char *file;
    void (*run)(void);
    void (*prepare)(void);
} uses[] = {{"openssl", "libcrypto.so.3", use_openssl, NULL},
            {"gmp", "libgmp.so.10", use_gmp, NULL},
            {"pcre2", "libpcre2-8.so.0", use_pcre2, compile_patterns},
            {"go", "libgo.so", use_go, NULL}},
  *chosen;

/* Loads the library before main, so that loading is not stepped. glibc passes the program's
 * arguments to constructors. */
static __attribute__((constructor)) void load(int count, char **arguments)
{
    for (size_t i = 0; i < sizeof uses / sizeof *uses && count == 2; i++)
        chosen = strcmp(arguments[1], uses[i].name) == 0 ? &uses[i] : chosen;
    library = chosen ? dlopen(chosen->file, RTLD_NOW) : NULL;
    if (library && chosen->prepare)
        chosen->prepare();
}

int main(void)
{
    if (!library)
        return EXIT_FAILURE;
    chosen->run();
    return EXIT_SUCCESS;
}
