// The lock, the frame of every call, and the running of the device.
#include "tools/hip/runtime.h"

#include "tools/hip/host_actor.h"
#include "tools/hip/places.h"
#include "tools/run/progress.h"

#include <dirent.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum {
  MOST_BACKLOG = 512,
  NAP_MICROSECONDS = 200,
  CALLBACK_NAPS = 500, // the device stands still for a callback this long, so that a quick one leaves one schedule
  THREAD_NAPS = 10000, // and waits this long for another thread to queue what would end a hang
  PROOF_NAPS = 256,    // in which the device may prove a hang, before we give up on it
};
#define THREAD_NAME "consan-emu"

struct runtime runtime;
_Thread_local struct caller caller;

// Served in turn, or a thread that runs a long kernel would shut the others out.
static struct turns {
  pthread_mutex_t mutex;
  pthread_cond_t changed;
  u64 next, serving;
} turns = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0, 0};

void runtime_lock(void) {
  caller.holds_lock = true;
  pthread_mutex_lock(&turns.mutex);
  for (u64 mine = turns.next++; mine != turns.serving;) pthread_cond_wait(&turns.changed, &turns.mutex);
  pthread_mutex_unlock(&turns.mutex);
}

void runtime_unlock(void) {
  pthread_mutex_lock(&turns.mutex);
  turns.serving++;
  pthread_cond_broadcast(&turns.changed);
  pthread_mutex_unlock(&turns.mutex);
  caller.holds_lock = false;
}

void runtime_pause(u64 microseconds) {
  runtime_unlock();
  if (microseconds) usleep((useconds_t)microseconds);
  runtime_lock();
}

// The program's signals are left to its own threads.
void start_thread(void *(*function)(void *), void *data) {
  sigset_t all, before;
  sigfillset(&all);
  sigdelset(&all, SIGSEGV);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread;
  if (pthread_create(&thread, NULL, function, data)) out_of_memory();
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_setname_np(thread, THREAD_NAME);
  pthread_detach(thread);
}

// The device's threads are not in the child, so its memory is left behind, as a real runtime's is.
static void forget_parent(void) {
  turns = (struct turns){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0, 0};
  static struct runtime parent UNUSED __attribute__((used));
  if (runtime.device) parent = runtime;
  runtime = (struct runtime){0};
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, forget_parent); }

// After the program's own destructors, which may still call us.
__attribute__((destructor)) static void finish(void) {
  if (caller.holds_lock) return;
  runtime_lock();
  if (runtime.device) {
    caller.call = "exit";
    host_actor_catch_up();
    run_until(NULL);
    process_write_report();
  }
  runtime_unlock();
}

void call_begin(const char *name, bool has_own_default_stream) {
  runtime_lock();
  caller.call = name;
  caller.has_own_default_stream = has_own_default_stream;
  if (!runtime.device) {
    process_join();
    process_begin_trace(&runtime.options.device);
    if (!(runtime.device = consan_device_create(&runtime.options.device))) out_of_memory();
    consan_set_host_free(runtime.device, true);
    runtime.services = (struct services){.device = runtime.device, .out = stdout};
    watcher_start();
  }
  watcher_note_activity();
  host_actor_catch_up();
}

void note_place(void) { consan_set_origin(runtime.device, place_of_call()); }

hip_status call_end(hip_status status) {
  if (status != hipSuccess && status != hipErrorNotReady) caller.last_error = status;
  runtime_unlock();
  return status;
}

void add_errand(u32 stream, void (*run)(const struct consan_mark *mark, void *data), void *data) {
  VEC_PUSH(&runtime.errands, (struct errand){consan_mark_create(runtime.device, stream), run, data});
}

static bool run_errands(void) {
  size_t kept = 0, count = runtime.errands.count;
  VEC_EACH (errand, &runtime.errands) {
    if (!consan_mark_reached(runtime.device, errand->mark)) {
      runtime.errands.items[kept++] = *errand;
      continue;
    }
    errand->run(errand->mark, errand->data);
    consan_mark_destroy(errand->mark);
  }
  runtime.errands.count = kept;
  return kept < count;
}

static enum consan_state handle_stop(void) {
  if (!runtime.is_in_test) process_end_stopped();
  process_recover();
  return CONSAN_IDLE;
}

static enum consan_state run_round(void) {
  host_actor_stop_watching();

  bool did_errand = run_errands();
  for (u32 nap = 0; did_errand && runtime.callbacks_running && nap < CALLBACK_NAPS; nap++)
    runtime_pause(nap < 20 ? 10 : NAP_MICROSECONDS);
  enum consan_state state = services_advance(&runtime.services);
  runtime.rounds++;
  watcher_note_activity();
  if (state == CONSAN_STOPPED) state = handle_stop();
  show_progress(runtime.device, state == CONSAN_BUSY);
  if (state == CONSAN_IDLE) runtime.backlog = 0;
  runtime.has_work = state != CONSAN_IDLE;
  process_checkpoint();
  VEC_EACH (errand, &runtime.errands)
    if (consan_mark_reached(runtime.device, errand->mark)) return CONSAN_BUSY;
  return state;
}

static bool has_passed(const struct consan_mark *mark) {
  if (!mark || !consan_mark_reached(runtime.device, mark)) return false;
  run_errands();
  return true;
}

bool run_toward(const struct consan_mark *mark, u64 rounds) {
  for (; rounds && !has_passed(mark); rounds--) {
    enum consan_state state = run_round();
    if (state != CONSAN_BUSY) return state == CONSAN_IDLE || has_passed(mark);
    runtime_pause(0);
  }
  return has_passed(mark);
}

static bool has_other_threads(void) {
  DIR *tasks = opendir("/proc/self/task");
  if (!tasks) return true;
  bool found = false;
  for (const struct dirent *task; !found && (task = readdir(tasks));) {
    if (*task->d_name == '.' || strtol(task->d_name, NULL, 10) == gettid()) continue;
    char name[32] = "";
    FILE *file = fopen(short_format("/proc/self/task/%.20s/comm", task->d_name).text, "re");
    found = file && fgets(name, sizeof name, file) && !starts_with(name, THREAD_NAME);
    if (file) fclose(file);
  }
  closedir(tasks);
  return found;
}

// The device can do nothing by itself. Another thread may yet write host memory, at any time, or queue work, for which
// it gets a while. Then a spin on device memory is proved a hang, and one on host memory is a timeout.
static void wait_for_help(u64 naps) {
  if (runtime.callbacks_running) return;
  bool is_alone = !has_other_threads(), is_exiting = !strcmp(caller.call, "exit");
  if (is_alone || naps >= THREAD_NAPS) consan_set_host_free(runtime.device, false);
  if (naps < (is_alone ? PROOF_NAPS : is_exiting ? THREAD_NAPS + PROOF_NAPS : UINT64_MAX)) return;
  consan_interrupt(runtime.device);
  handle_stop();
}

void run_until(const struct consan_mark *mark) {
  for (u64 naps = 0, done = 0; !has_passed(mark);) {
    enum consan_state state = run_round();
    if (state == CONSAN_IDLE || has_passed(mark)) break;
    u64 now_done = consan_progress(runtime.device).workgroups_done;
    if (now_done != done || runtime.callbacks_running) {
      consan_set_host_free(runtime.device, true);
      naps = 0, done = now_done;
    }
    if (state == CONSAN_WAITING) wait_for_help(++naps);
    runtime_pause(state == CONSAN_WAITING ? NAP_MICROSECONDS : 0);
  }
  consan_set_host_free(runtime.device, true);
}

void note_queued(void) {
  runtime.queued++;
  runtime.has_work = true;
  if (++runtime.backlog < MOST_BACKLOG) return;
  // A kernel that runs until the host tells it to stop must not hold the host here.
  run_toward(NULL, 8 * (u64)MOST_BACKLOG);
  runtime.backlog = 0;
}
