// A keeper process stands between us and the program. Orphans become its children, so the whole tree stays below it,
// even when we have been killed.
#include "tools/cli/process_tree.h"

#include "support/vec.h"
#include "tools/common/text.h"
#include "tools/run/progress.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

// How long a process may go on after the program, or after a signal to end. One that uses the GPU has a report to
// write.
#define GRACE_SECONDS 2.0
#define GPU_GRACE_SECONDS 10.0
enum { COMMAND_IS_GONE = SIGUSR1 };

static const int passed[] = {SIGINT, SIGTERM, SIGHUP};
static volatile sig_atomic_t keeper, interrupt; // the second holds the signal

// A terminal signals the whole group, and anybody else only us.
static void pass_on(int number, siginfo_t *origin, UNUSED void *context) {
  interrupt = number;
  if (keeper > 0 && origin->si_code != SI_KERNEL) sigqueue(keeper, number, (union sigval){0});
}

void pass_signals_on(void) {
  for (size_t i = 0; i < COUNT_OF(passed); i++) {
    struct sigaction before;
    if (!sigaction(passed[i], NULL, &before) && before.sa_handler != SIG_IGN)
      sigaction(passed[i], &(struct sigaction){.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART}, NULL);
  }
  signal(SIGCHLD, SIG_DFL);
}

bool tree_was_interrupted(void) { return interrupt; }

struct listed_process {
  pid_t id, parent;
  char name[16];
};
typedef VEC(struct listed_process) process_list;

static process_list descendants(void) {
  process_list all = {0}, found = {0};
  DIR *folder = opendir("/proc");
  for (const struct dirent *entry; folder && (entry = readdir(folder));) {
    char line[512] = "";
    FILE *file = *entry->d_name >= '1' && *entry->d_name <= '9'
                     ? fopen(short_format("/proc/%.20s/stat", entry->d_name).text, "re")
                     : NULL;
    if (!file) continue;
    const char *name = fgets(line, sizeof line, file) ? strchr(line, '(') : NULL, *rest = strrchr(line, ')');
    fclose(file);
    if (!name || !rest || strlen(rest) < sizeof ") S 1") continue;
    struct listed_process process = {(pid_t)strtol(line, NULL, 10), (pid_t)strtol(rest + strlen(") S"), NULL, 10), ""};
    snprintf(process.name, sizeof process.name, "%.*s", (int)(rest - name - 1), name + 1);
    VEC_PUSH(&all, process);
  }
  if (folder) closedir(folder);
  for (size_t next = 0; next <= found.count; next++)
    VEC_EACH (process, &all)
      if (process->parent == (next ? found.items[next - 1].id : getpid())) VEC_PUSH(&found, *process);
  VEC_FREE(&all);
  return found;
}

static void signal_tree(int number, char *names, size_t size) {
  process_list tree = descendants();
  VEC_EACH (process, &tree) {
    kill(process->id, number);
    if (names && !strstr(names, process->name))
      snprintf(names + strlen(names), size - strlen(names), "%s%s", *names ? ", " : "", process->name);
  }
  VEC_FREE(&tree);
}

// One may start another just before it dies, so this goes on until there is no child.
static void kill_tree(char *names, size_t size) {
  do signal_tree(SIGKILL, names, size);
  while (wait(NULL) > 0);
}

static bool has_gpu_process(const char *session) {
  for (u32 number = 0;; number++) {
    char *path = format_text("%s/%u.state", session, number);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    if (file < 0) return false;
    bool is_running = flock(file, LOCK_SH | LOCK_NB);
    close(file);
    if (is_running) return true;
  }
}

// False when no child is left.
static bool reap(pid_t program, struct tree_ending *ending, f64 *ended_at) {
  int status;
  pid_t child;
  while ((child = waitpid(-1, &status, WNOHANG)) > 0)
    if (child == program) ending->status = status, *ended_at = *ended_at ?: seconds_now();
  return !child;
}

static void keep(const struct tree_request *request, pid_t program, const sigset_t *signals,
                 struct tree_ending *ending) {
  ending->status = SIGKILL;
  for (f64 ended_at = 0; reap(program, ending, &ended_at);) {
    siginfo_t origin;
    int number = sigtimedwait(signals, &origin, &(struct timespec){.tv_nsec = 100000000});
    if (number > 0 && number != SIGCHLD && number != COMMAND_IS_GONE) {
      if (origin.si_code == SI_QUEUE) signal_tree(number, NULL, 0);
      if (number != SIGINT) ended_at = ended_at ?: seconds_now(); // after Ctrl-C, a debugger goes on
    }
    f64 late = ended_at ? seconds_now() - ended_at : 0;
    if (number == COMMAND_IS_GONE ||
        (late > GRACE_SECONDS && (late > GPU_GRACE_SECONDS || !has_gpu_process(request->session))))
      kill_tree(ending->survivors, sizeof ending->survivors);
  }
}

struct keeper_answer {
  int problem; // an errno, if the program did not start
  struct tree_ending ending;
};

static int spawn(const struct tree_request *request, const sigset_t *mask, pid_t *program) {
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  if (request->input) posix_spawn_file_actions_adddup2(&actions, request->input, STDIN_FILENO);
  if (request->output_to_error) posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  posix_spawnattr_setsigmask(&attributes, mask);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  int problem = posix_spawnp(program, request->words[0], &actions, &attributes, request->words, environ);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  return problem;
}

static _Noreturn void be_keeper(const struct tree_request *request, pid_t command, const sigset_t *signals,
                                const sigset_t *mask, int answer_file) {
  struct keeper_answer answer = {0};
  pid_t program;
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  prctl(PR_SET_PDEATHSIG, COMMAND_IS_GONE);
  answer.problem = getppid() == command ? spawn(request, mask, &program) : ESRCH;
  if (!answer.problem) keep(request, program, signals, &answer.ending);
  _exit(write(answer_file, &answer, sizeof answer) != sizeof answer);
}

bool run_tree(const struct tree_request *request, struct tree_ending *ending, struct error *error) {
  const char *name = request->words[0];
  int channel[2];
  if (pipe2(channel, O_CLOEXEC)) return fail(error, "cannot run %s: %s", name, strerror(errno));
  sigset_t signals, mask;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  sigaddset(&signals, COMMAND_IS_GONE);
  for (size_t i = 0; i < COUNT_OF(passed); i++) {
    struct sigaction action;
    if (!sigaction(passed[i], NULL, &action) && action.sa_handler != SIG_IGN) sigaddset(&signals, passed[i]);
  }
  sigprocmask(SIG_BLOCK, &signals, &mask);
  pid_t command = getpid(), started = fork();
  if (!started) be_keeper(request, command, &signals, &mask, channel[1]);
  struct keeper_answer answer = {.problem = started < 0 ? errno : ECHILD};
  keeper = started;
  if (interrupt && started > 0)
    sigqueue(started, interrupt, (union sigval){0}); // it came before there was anyone to pass it to
  sigprocmask(SIG_SETMASK, &mask, NULL);
  close(channel[1]);
  UNUSED ssize_t got = read(channel[0], &answer, sizeof answer);
  close(channel[0]);
  keeper = 0;
  if (started > 0) waitpid(started, NULL, 0);
  *ending = answer.ending;
  bool is_here = answer.problem == ENOENT && !strchr(name, '/') && !access(name, X_OK);
  return !answer.problem || fail(error, "cannot run %s: %s%s", name, strerror(answer.problem),
                                 is_here ? "; write ./ before a program in this folder" : "");
}
