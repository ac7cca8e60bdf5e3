/* A corpus workload that calls a wide range of the C library's functions. That includes fibers, if
 * the C library supports them. */
#include <fnmatch.h>
#include <glob.h>
#include <iconv.h>
#include <math.h>
#include <pthread.h>
#include <regex.h>
#include <search.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>
#include <wchar.h>

static char text[512];
static volatile double sink = 0.7;
static sigjmp_buf escape;

static int compare(const void *left, const void *right)
{
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

static void convert(void)
{
    wchar_t wide[64];
    struct tm date = {0};
    (void)snprintf(text, sizeof text, "%-8s %#x %lld %.17g %Le %a %ls", "text", 255U, -1LL, 0.1,
                   (long double)sink, sink, L"wide");
    sink += strtod("3.14159e-20", NULL) + (double)strtoull("0x7fff", NULL, 0);
    (void)swprintf(wide, sizeof wide / sizeof *wide, L"%5d %s", 42, "narrow");
    (void)sscanf("word abc123", "%10s %20[a-z]", text, text + 64);
    strptime("2024-02-29 13:14", "%F %R", &date);
    time_t when = mktime(&date);
    (void)strftime(text, sizeof text, "%c %j %U %z", gmtime_r(&when, &date));
    char *in = text;
    char *out = (char *)wide;
    iconv_t converter = iconv_open("WCHAR_T", "UTF-8");
    iconv(converter, &in, &(size_t){20}, &out, &(size_t){sizeof wide});
    iconv_close(converter);
}

static void search(void)
{
    const char *words[] = {"item10", "item9", "b", "item1.2", "a", "zeta", "item09", "c"};
    void *tree = NULL;
    regex_t pattern;
    regmatch_t matches[3];
    glob_t found;
    qsort(words, sizeof words / sizeof *words, sizeof *words, compare);
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        tsearch(&words[i], &tree, compare);
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        tdelete(&words[i], &tree, compare);
    sink += fnmatch("*[0-9].?", words[3], 0) + !strstr("a long haystack with a needle", "a needle");
    if (glob("/dev/nul?", 0, NULL, &found) == 0)
        globfree(&found);
    if (regcomp(&pattern, "(a|bc)+([0-9]{2})$", REG_EXTENDED) == 0) {
        sink += regexec(&pattern, "xabca42", 3, matches, 0);
        regfree(&pattern);
    }
}

static void use_streams(void)
{
    char *written = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&written, &size);
    (void)fprintf(stream, "%s\n%300d\n", text, 1);
    (void)fclose(stream);
    stream = fmemopen(written, size, "r");
    while (fgets(text, sizeof text, stream))
        (void)ungetc(fgetc(stream), stream);
    (void)fclose(stream);
    free(written);
}

static void leave_handler(int number)
{
    siglongjmp(escape, number);
}

static void *do_nothing(void *argument)
{
    return argument;
}

static void change_flow(void)
{
    pthread_t thread;
    (void)signal(SIGUSR1, leave_handler);
    if (!sigsetjmp(escape, 1))
        (void)raise(SIGUSR1);
    if (pthread_create(&thread, NULL, do_nothing, NULL) == 0)
        pthread_join(thread, NULL);
}

#ifdef __GLIBC__
static ucontext_t home;
static ucontext_t fiber;

static void run_fiber(void)
{
    for (int i = 0; i < 2; i++) {
        sink += cbrt(sink);
        swapcontext(&fiber, &home);
    }
}

static void use_fiber(void)
{
    static char stack[1 << 16];
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &home;
    makecontext(&fiber, run_fiber, 0);
    for (int i = 0; i < 3; i++)
        swapcontext(&home, &fiber);
}
#endif

int main(void)
{
#ifdef __GLIBC__
    use_fiber();
#endif
    change_flow();
    sink = sin(1e22 * sink) + pow(sink, 1.5) + lgamma(sink) + fmod(1e9, sink) + j1(sink) +
           (double)expl(sink);
    convert();
    use_streams();
    search();
    return EXIT_SUCCESS;
}
