/* Traces the calls that change anything under one folder, and makes one of them go wrong.
 *
 * That is the Nth whose `CALL PATH` matches a pattern. A count of all calls would not name the same
 * one twice, because checkpoints and sub-agents write at the same time as the turn.
 *
 * It is loaded with LD_PRELOAD, and does nothing until `faults_arm` is called. It then follows that
 * process into git and into no other program, since what a shell command writes is not our write.
 * They share one count, in a mapped file. Each call adds a line to the trace:
 *
 *     CALL EFFECT OUTCOME PATH
 *
 * The full disk is one that copies on write, as APFS and btrfs do: even bytes that a file already
 * has cannot be overwritten. A sync that is not to fail is skipped, as a kill loses no cached page.
 */
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>
#include <utime.h>

#define STATE_VARIABLE "FAULTS_STATE"
#define BRIEF_REFUSALS 4
#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

/* In the order of KINDS in warm.py. */
enum kind { NONE, FULL, BRIEFLY_FULL, IO_ERROR, KILL, KILL_MIDWAY };
enum effect { NEEDS_NO_SPACE, NEEDS_SPACE, WRITES_BYTES };
enum outcome { PASSES, FAILS, IS_SHORT, IS_TORN, IS_KILLED };
static const char *const EFFECTS[] = {"changes", "grows", "writes"};

struct state {
    enum kind kind;
    long nth;
    long count;
    long refusals;
    pid_t engine;
    char pattern[PATH_MAX];
    char folder[PATH_MAX];
    char trace[PATH_MAX];
};

static struct state *state;
static int trace = -1;
static char preload_entry[PATH_MAX + 32];
static char state_entry[PATH_MAX + 32];

static int plain_open(const char *path, int flags) {
    return syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, 0600);
}

static void map_state(const char *path) {
    int file = plain_open(path, O_RDWR | O_CREAT);
    if (file < 0 || syscall(SYS_ftruncate, file, sizeof *state)) abort();
    state = mmap(NULL, sizeof *state, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (state == MAP_FAILED) abort();
    close(file);
    snprintf(state_entry, sizeof state_entry, STATE_VARIABLE "=%s", path);
}

__attribute__((constructor)) static void load(void) {
    const char *preload = getenv("LD_PRELOAD");
    const char *path = getenv(STATE_VARIABLE);
    snprintf(preload_entry, sizeof preload_entry, "LD_PRELOAD=%s", preload ? preload : "");
    if (path) {
        map_state(path);
        trace = plain_open(state->trace, O_WRONLY | O_APPEND);
    }
    unsetenv("LD_PRELOAD");
    unsetenv(STATE_VARIABLE);
}

void faults_arm(const char *path, const char *trace_path, const char *folder, const char *pattern,
                int kind, int nth) {
    map_state(path);
    *state = (struct state){.kind = kind, .nth = nth, .engine = getpid()};
    snprintf(state->pattern, PATH_MAX, "%s", pattern);
    snprintf(state->folder, PATH_MAX, "%s/", folder);
    snprintf(state->trace, PATH_MAX, "%s", trace_path);
    trace = plain_open(trace_path, O_WRONLY | O_APPEND | O_CREAT | O_TRUNC);
}

int execve(const char *program, char *const argv[], char *const environment[]) {
    const char *slash = strrchr(program, '/');
    if (!state || !slash || strcmp(slash, "/git"))
        return syscall(SYS_execve, program, argv, environment);
    size_t count = 0;
    while (environment[count]) count++;
    char *extended[count + 3]; /* On the stack, because this may follow a vfork. */
    extended[0] = preload_entry;
    extended[1] = state_entry;
    memcpy(extended + 2, environment, (count + 1) * sizeof *extended);
    return syscall(SYS_execve, program, argv, extended);
}

/* Returns whether `name`, or with NULL the descriptor itself, is under the folder. */
static int locate(int descriptor, const char *name, char *path) {
    ssize_t length = 0;
    if (!name || name[0] != '/') {
        char link[64] = "/proc/self/cwd";
        if (descriptor != AT_FDCWD) snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
        length = readlink(link, path, PATH_MAX - 2);
        if (length < 0) return 0;
        if (name) path[length++] = '/';
    }
    snprintf(path + length, PATH_MAX - length, "%s", name ? name : "");
    return !strncmp(path, state->folder, strlen(state->folder));
}

static enum outcome outcome_of(int matches, enum effect effect) {
    long count = __atomic_add_fetch(&state->count, matches ? 1 : 0, __ATOMIC_SEQ_CST);
    if (count < state->nth) return PASSES;
    int is_first = matches && count == state->nth;
    switch (state->kind) {
    case FULL:
    case BRIEFLY_FULL:
        if (effect == NEEDS_NO_SPACE) return PASSES;
        if (is_first && effect == WRITES_BYTES) return IS_SHORT;
        long earlier = __atomic_fetch_add(&state->refusals, 1, __ATOMIC_SEQ_CST);
        return state->kind == FULL || earlier < BRIEF_REFUSALS ? FAILS : PASSES;
    case IO_ERROR:
        return is_first ? FAILS : PASSES;
    case KILL:
        return IS_KILLED;
    case KILL_MIDWAY:
        return is_first && effect == WRITES_BYTES ? IS_TORN : IS_KILLED;
    default:
        return PASSES;
    }
}

static void die(void) {
    /* Only once: an orphan must not signal whoever has that id by then. */
    pid_t engine = __atomic_exchange_n(&state->engine, 0, __ATOMIC_SEQ_CST);
    if (engine) kill(engine, SIGKILL);
    kill(getpid(), SIGKILL);
}

/* Counts a call and decides its outcome. It sets errno for one that fails. */
static enum outcome judge(const char *call, enum effect effect, int descriptor, const char *name) {
    char path[PATH_MAX];
    char line[PATH_MAX + 64];
    if (!state || !locate(descriptor, name, path)) return PASSES;
    const char *inside = path + strlen(state->folder);
    snprintf(line, sizeof line, "%s %s", call, inside);
    enum outcome outcome = outcome_of(!fnmatch(state->pattern, line, 0), effect);
    int length = snprintf(line, sizeof line, "%s %s %s %s\n", call, EFFECTS[effect],
                          outcome == PASSES ? "passed" : "hit", inside);
    syscall(SYS_write, trace, line, length);
    if (outcome == IS_KILLED) die();
    if (outcome == FAILS) errno = state->kind == IO_ERROR ? EIO : ENOSPC;
    return outcome;
}

static int exists(int folder, const char *name) {
    return !faccessat(folder, name, F_OK, AT_SYMLINK_NOFOLLOW);
}

/* A call that would change nothing, such as the removal of what is not there, is not traced. */
static int cannot_make(const char *call, int folder, const char *name) {
    return state && !exists(folder, name) && judge(call, NEEDS_SPACE, folder, name) == FAILS;
}

static int cannot_change(const char *call, int folder, const char *name) {
    if (!state || (name && !exists(folder, name))) return 0;
    return judge(call, NEEDS_NO_SPACE, folder, name) == FAILS;
}

static int cannot_put(const char *call, int folder, const char *name) {
    if (!state) return 0;
    return judge(call, exists(folder, name) ? NEEDS_NO_SPACE : NEEDS_SPACE, folder, name) == FAILS;
}

static int cannot_open(int folder, const char *name, int flags) {
    if (flags & O_CREAT) return cannot_put("open", folder, name);
    return (flags & O_ACCMODE) != O_RDONLY && cannot_change("open", folder, name);
}

#define OPEN(function, parameters, folder)                                         \
    int function parameters {                                                      \
        va_list more;                                                              \
        va_start(more, flags);                                                     \
        int has_mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;      \
        int mode = has_mode ? va_arg(more, int) : 0;                               \
        va_end(more);                                                              \
        if (cannot_open(folder, name, flags)) return -1;                           \
        return syscall(SYS_openat, folder, name, flags, mode);                     \
    }
OPEN(open, (const char *name, int flags, ...), AT_FDCWD)
OPEN(open64, (const char *name, int flags, ...), AT_FDCWD)
OPEN(openat, (int folder, const char *name, int flags, ...), folder)
OPEN(openat64, (int folder, const char *name, int flags, ...), folder)

#define WRITE(function, parameters, arguments)                                     \
    ssize_t function parameters {                                                  \
        enum effect effect = size > 1 ? WRITES_BYTES : NEEDS_SPACE;                \
        enum outcome outcome = size ? judge("write", effect, file, NULL) : PASSES; \
        if (outcome == FAILS) return -1;                                           \
        if (outcome != PASSES) size /= 2;                                          \
        ssize_t written = syscall arguments;                                       \
        if (outcome == IS_TORN) die();                                             \
        return written;                                                            \
    }
WRITE(write, (int file, const void *data, size_t size), (SYS_write, file, data, size))
WRITE(pwrite, (int file, const void *data, size_t size, off_t at),
      (SYS_pwrite64, file, data, size, at))
WRITE(pwrite64, (int file, const void *data, size_t size, off64_t at),
      (SYS_pwrite64, file, data, size, at))
WRITE(sendfile64, (int file, int source, off64_t *at, size_t size),
      (SYS_sendfile, file, source, at, size))

int fsync(int file) { return judge("sync", NEEDS_SPACE, file, NULL) == FAILS ? -1 : 0; }
int fdatasync(int file) { return fsync(file); }

#define WRAP(function, parameters, arguments, fails) \
    int function parameters { return (fails) ? -1 : REAL(function) arguments; }
#define HERE AT_FDCWD
typedef const char *Name;

WRAP(mkdir, (Name name, mode_t mode), (name, mode), cannot_make("mkdir", HERE, name))
WRAP(mkdirat, (int in, Name name, mode_t mode), (in, name, mode), cannot_make("mkdir", in, name))
WRAP(mkstemp64, (char *name), (name), cannot_make("open", HERE, name))
WRAP(link, (Name old, Name name), (old, name), cannot_make("link", HERE, name))
WRAP(linkat, (int from, Name old, int in, Name name, int flags), (from, old, in, name, flags),
     cannot_make("link", in, name))
WRAP(symlink, (Name target, Name name), (target, name), cannot_make("symlink", HERE, name))
WRAP(symlinkat, (Name target, int in, Name name), (target, in, name),
     cannot_make("symlink", in, name))
WRAP(rename, (Name old, Name name), (old, name), cannot_put("rename", HERE, name))
WRAP(renameat, (int from, Name old, int in, Name name), (from, old, in, name),
     cannot_put("rename", in, name))
WRAP(unlink, (Name name), (name), cannot_change("unlink", HERE, name))
WRAP(unlinkat, (int in, Name name, int flags), (in, name, flags), cannot_change("unlink", in, name))
WRAP(rmdir, (Name name), (name), cannot_change("rmdir", HERE, name))
WRAP(truncate64, (Name name, off64_t size), (name, size), cannot_change("truncate", HERE, name))
WRAP(ftruncate64, (int file, off64_t size), (file, size), cannot_change("truncate", file, NULL))
WRAP(chmod, (Name name, mode_t mode), (name, mode), cannot_change("chmod", HERE, name))
WRAP(fchmod, (int file, mode_t mode), (file, mode), cannot_change("chmod", file, NULL))
WRAP(fchmodat, (int in, Name name, mode_t mode, int flags), (in, name, mode, flags),
     cannot_change("chmod", in, name))
WRAP(chown, (Name name, uid_t user, gid_t group), (name, user, group),
     cannot_change("chown", HERE, name))
WRAP(fchown, (int file, uid_t user, gid_t group), (file, user, group),
     cannot_change("chown", file, NULL))
WRAP(utime, (Name name, const struct utimbuf *times), (name, times),
     cannot_change("utime", HERE, name))
WRAP(utimensat, (int in, Name name, const struct timespec times[2], int flags),
     (in, name, times, flags), cannot_change("utime", in, name))
WRAP(futimens, (int file, const struct timespec times[2]), (file, times),
     cannot_change("utime", file, NULL))

int bind(int socket, __CONST_SOCKADDR_ARG address, socklen_t size) {
    const struct sockaddr_un *local = address.__sockaddr_un__;
    if (local->sun_family == AF_UNIX && cannot_make("bind", HERE, local->sun_path)) return -1;
    return syscall(SYS_bind, socket, local, size);
}
