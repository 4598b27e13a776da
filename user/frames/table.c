/*
 * What the functions of well-known libraries, servers and runtimes mean, in every language. A frame
 * has the roles of all the rows that it matches. A name that any program might use needs its module
 * or its file as well.
 *
 * To add a library's lock, take a stack of a thread that waits for it, and give a row to the
 * innermost function that is called for nothing else. Rows for the lock's other functions, the
 * releasing ones too, only keep those out of short stacks.
 */
#include "frames/table.h"

#define NATIVE     .module = "*"
#define NOT_NATIVE .module = ""

/* clang-format off */
const struct frame_rule frame_rules[] = {
    /* ---- Code that is not the program's own ---- */

    /* C, C++ and Rust. A file is matched by its path too, while that is still known. */
    {"*", ROLE_RUNTIME, .module = "libc.so*|libc-2.*|ld-*|libpthread*|libgcc_s*|libstdc++*|libc++*|?vdso?"},
    {"*", ROLE_RUNTIME, .file = "/usr/include/*|/rustc/*|*/include/c++/*"},
    {"std::*|__gnu_cxx::*|__gthread*|execute_native_thread_routine", ROLE_RUNTIME, NATIVE},
    {"<std::*|core::*|<core::*|<&dyn core::*|alloc::*|<alloc::*|__rust_*", ROLE_RUNTIME, NATIVE},
    {"__*|_IO_*|pthread_*|sem_*|syscall*|start_thread|clone|clone3|thread_start", .roles = ROLE_LINKED_LIBC},
    {"_start", .roles = ROLE_ENTRY_POINT},
    {"start_thread|clone|clone3|libc_start_main*|libc_start_call_main", ROLE_STARTS_THREAD, .is_libc = true},
    {"exit|quick_exit|abort|fork|pthread_exit|pthread_once|cxa_finalize|cxa_throw", ROLE_CALLS_BACK, .is_libc = true},
    {"exit", .roles = ROLE_EXITS},
    {"dlopen|dlclose|dl_iterate_phdr|dl_fini|call_tls_dtors|nptl_deallocate_tsd|IO_cleanup", ROLE_CALLS_BACK, .is_libc = true},

    /* Tokio, and the crates that it sleeps in */
    {"tokio::*|<tokio::*|mio::*|<mio::*|parking_lot*::*|<parking_lot*::*", ROLE_RUNTIME, NATIVE},

    /* Go. A C function may be called "time.cold", so the shorter names need Go's source as well. */
    {"runtime.*|runtime/*|internal/*|syscall.*|golang.org/x/sys/*", ROLE_RUNTIME, NATIVE},
    {"os.*|os/*|io.*|io/*|bufio.*|fmt.*|log.*|net.*|net/*|sync.*|time.*|crypto/*", ROLE_RUNTIME, .file = "*.go"},
    {"archive/*|bytes.*|compress/*|container/*|context.*|database/*|encoding/*|errors.*|hash/*|html/*", ROLE_RUNTIME, .file = "*.go"},
    {"iter.*|log/*|maps.*|math.*|math/*|mime/*|path/*|reflect.*|regexp.*|regexp/*|slices.*|sort.*", ROLE_RUNTIME, .file = "*.go"},
    {"strconv.*|strings.*|sync/*|testing.*|text/*|unicode/*|unique.*|vendor/golang.org/*", ROLE_RUNTIME, .file = "*.go"},

    /* Node, with libuv and V8 */
    {"uv__*|uv_run|v8::*", ROLE_RUNTIME, NATIVE},
    {"uv_*|node::*|Builtins_*", ROLE_RUNTIME, .module = "node|nodejs"},
    {"*", ROLE_ENGINE, .module = "node|nodejs"},
    {"*", ROLE_RUNTIME, NOT_NATIVE, .file = "node:*"},
    {"*", ROLE_RUNTIME, .module = "libnode.so*|libuv.so*"},

    /* The JVM, and its languages */
    {"java.*|javax.*|jdk.*|sun.*|*$$Lambda*|clojure.*|kotlin.*|scala.*", ROLE_RUNTIME, NOT_NATIVE},
    {"org.apache.*|org.springframework.*|org.hibernate.*|org.eclipse.*|jakarta.*|io.netty.*|io.grpc.*", ROLE_LIBRARY, NOT_NATIVE},
    {"com.zaxxer.*|com.google.*|com.mysql.*|org.postgresql.*|org.h2.*|ch.qos.*|okhttp3.*", ROLE_LIBRARY, NOT_NATIVE},
    {"*", ROLE_ENGINE, .module = "java|libjvm.so|libjli.so|libjava.so|libnio.so|libnet.so"},

    /* Python and Julia. Their readers know their standard libraries, by path and by module. */
    {"*", ROLE_ENGINE, .module = "python|python3*|libpython3*|julia|libjulia*|sys.so"},
    {"*", ROLE_HOSTED, .file = "*.jl"},
    {"jl_safepoint_wait_gc", .roles = ROLE_CALLS_BACK},

    /*
     * CUDA. nvcc links its runtime into each program, without lines and with its own names hashed.
     */
    {"*", ROLE_RUNTIME | ROLE_GPU_LIBRARY, .module = "libcuda.so*|libcufft*"},
    {"libcudart_static_*|__cudart*|cuda[A-Z]*", ROLE_RUNTIME, NATIVE, .file = ""},

    /* ---- Waits for work, for results and for peers ---- */

    {"socket.accept|accept|*ServerSocket*.accept", .roles = ROLE_ACCEPTS},
    {"*accept|*accept4|*epoll_*wait*|*poll|*select|*sigsuspend|*Queue.take*", .roles = ROLE_MAY_AWAIT_REQUEST},
    {"*[Bb]arrier*|*[Aa]ll[Rr]educe*|*all_reduce*|*all_gather*", .roles = ROLE_COLLECTIVE},
    {"ncclProxy*", .roles = ROLE_TAKES_FROM_QUEUE}, /* they spin between the transfers of a rank */
    {"MPI_*|PMPI_*|c10d::*|gloo::*|nccl*", .roles = ROLE_COLLECTIVE},

    /* Python. Before 3.11 a method's name lacks its class. */
    {"*get", ROLE_TAKES_FROM_QUEUE, .file = "*queue.py|*queues.py"},
    {"*put", ROLE_FILLS_QUEUE, .file = "*queue.py|*queues.py"},
    {"result|*.result|exception|*.exception|wait|as_completed", ROLE_AWAITS_FUTURE, .file = "_base.py"},
    {"*communicate|*wait", ROLE_AWAITS_CHILD, .file = "subprocess.py"},
    {"*_worker", ROLE_RUNS_TASKS, .file = "*thread.py"},
    {"*_process_worker", ROLE_RUNS_TASKS, .file = "*process.py"},
    {"*worker", ROLE_RUNS_TASKS, .file = "*pool.py"},
    {"worker", ROLE_SERVES_LOSSY_POOL, .file = "pool.py"},
    {"*wait|*next", ROLE_AWAITS_LOSSY_POOL, .name = "Pool", .file = "pool.py"},
    {"*_guarded_task_generation|*_set", ROLE_FEEDS_POOL, .file = "pool.py"},
    {"*_maintain_pool", ROLE_REPLACES_WORKER, .file = "pool.py"},
    {"*_get_data", ROLE_AWAITS_BATCH, .file = "dataloader.py"}, /* PyTorch */
    {"_worker_loop", ROLE_LOADS_BATCHES, .file = "worker.py"},

    /* Java */
    {"java.util.concurrent.*Queue.take|java.util.concurrent.*Queue.poll", .roles = ROLE_TAKES_FROM_QUEUE},
    {"java.util.concurrent.*Deque.take*", .roles = ROLE_TAKES_FROM_QUEUE},
    {"java.util.concurrent.*Queue.put|java.util.concurrent.*Deque.put*", .roles = ROLE_FILLS_QUEUE},
    {"*FutureTask.get*|*FutureTask.awaitDone*|*ExecutorCompletionService.take*", .roles = ROLE_AWAITS_FUTURE | ROLE_AWAITS_TRACED},
    {"*CompletableFuture.waitingGet*|*CompletableFuture.timedGet*", .roles = ROLE_AWAITS_FUTURE | ROLE_AWAITS_TRACED},
    {"java.lang.*Process*.waitFor", .roles = ROLE_AWAITS_CHILD},
    {"*sigsuspend|*sigwait|*sigwaitinfo|*sigtimedwait|*sigtimedwait64", .roles = ROLE_AWAITS_SIGNAL},
    {"*ThreadPoolExecutor.runWorker*", .roles = ROLE_RUNS_TASKS},

    /* Go */
    {"net.(?TCPListener).Accept*|net.(?UnixListener).Accept*", .roles = ROLE_ACCEPTS},
    {"os.(?Process).Wait", .roles = ROLE_AWAITS_CHILD},

    /* C++ and Rust */
    {"std::__future_base::_State_base*::wait*|std::__1::__assoc_sub_state::*wait*", .roles = ROLE_AWAITS_FUTURE},
    {"std::__atomic_futex_unsigned_base::_M_futex_wait_until*", .roles = ROLE_AWAITS_FUTURE},
    {"ray::core::CoreWorker::Get|ray::core::CoreWorker::Wait", .roles = ROLE_AWAITS_UNREAD},
    {"*::~*|core::ptr::drop_in_place*", .roles = ROLE_TEARS_DOWN},
    {"*std::sync::mp?c::*recv*", .roles = ROLE_TAKES_FROM_QUEUE},

    /* ---- Locks. Here only the first row that a frame matches counts. ---- */

    /* PostgreSQL. A backend sleeps on its one semaphore for any LWLock, and on its latch for any
     * heavyweight lock. The names are those of pg_stat_activity.wait_event. */
    {"LWLockAcquireOrWait", ROLE_TAKES_ARGUMENT, RULED_LWLOCK, .name = "WALWrite"}, /* its only use */
    {"LWLockAcquire|LWLockWaitForVar", ROLE_TAKES_ARGUMENT, .of = RULED_LWLOCK},
    {"PGSemaphoreLock", ROLE_TAKES_LOCK, .of = RULED_LWLOCK},
    {"ProcArrayEndTransaction", ROLE_TAKES_LOCK, RULED_LWLOCK, "ProcArrayGroupUpdate", .callee = "PGSemaphoreLock"},
    {"LWLock*|PGSemaphoreUnlock", ROLE_LOCK_CODE, .of = RULED_LWLOCK},
    {"ProcSleep", ROLE_TAKES_LOCK, RULED_PG_LOCK, .module = "postgres"},
    {"XactLockTableWait", ROLE_LOCK_CODE, RULED_PG_LOCK, .name = "transactionid"},
    {"VirtualXactLock", ROLE_LOCK_CODE, RULED_PG_LOCK, .name = "virtualxid"},
    {"LockTuple", ROLE_LOCK_CODE, RULED_PG_LOCK, .name = "tuple"},
    {"LockRelationForExtension", ROLE_LOCK_CODE, RULED_PG_LOCK, .name = "extend"},
    {"LockRelation*", ROLE_LOCK_CODE, RULED_PG_LOCK, .name = "relation"},
    {"pg_advisory_*lock*", ROLE_LOCK_CODE, RULED_PG_LOCK, .name = "advisory"},
    {"LockAcquire*|LockRelease*|Proc*Wakeup|ProcReleaseLocks", ROLE_LOCK_CODE, .of = RULED_PG_LOCK},
    {"s_lock", ROLE_TAKES_ARGUMENT, RULED_PG_SPINLOCK, .module = "postgres"},

    /* MariaDB. Distributions strip InnoDB's names, but nothing else in it calls futex() itself. */
    {"*", ROLE_TAKES_LOCK, RULED_INNODB_LOG, "redo log", "mariadbd", .callee = "syscall", .mentions = "thd_wait_begin"},
    {"binary_semaphore::wait", ROLE_TAKES_LOCK, RULED_INNODB_LOG, "redo log", .module = "mariadbd"},
    {"group_commit_lock::*", ROLE_LOCK_CODE, .of = RULED_INNODB_LOG},
    {"net_real_write", ROLE_TAKES_LOCK, RULED_INNODB_LOG, "redo log", .callee = "pthread_cond_wait"},
    {"*", ROLE_TAKES_LOCK, RULED_MARIA_LATCH, .callee = "syscall", .module = "mariadbd"},
    {"*", ROLE_TAKES_LOCK, RULED_SQL_LOCK, "row locks", "mariadbd", .callee = "pthread_cond_*wait", .mentions = "thd_storage_lock_wait"},
    {"MDL_wait::timed_wait", ROLE_TAKES_LOCK, RULED_SQL_LOCK, .name = "metadata locks"},
    {"MDL_context::acquire_lock*", ROLE_LOCK_CODE, .of = RULED_SQL_LOCK},
    {"thr_multi_lock", ROLE_TAKES_LOCK, RULED_SQL_LOCK, .name = "table locks"},
    {"tpool::thread_pool_generic::get_task", ROLE_IDLES, .of = RULED_POOL},

    /* MySQL */
    {"rw_lock_s_lock_spin|rw_lock_*x_lock_func", ROLE_TAKES_ARGUMENT, .of = RULED_MYSQL_LATCH},
    {"sync_array_wait_event", ROLE_TAKES_LOCK, .of = RULED_MYSQL_LATCH},
    {"*TTASEventMutex<*", ROLE_LOCK_CODE, .of = RULED_MYSQL_LATCH},
    {"os_event_set", .roles = ROLE_LOCK_CODE},
    {"log_write_up_to", ROLE_TAKES_LOCK, RULED_INNODB_LOG, .name = "redo log"},
    {"lock_wait_suspend_thread", ROLE_TAKES_LOCK, RULED_SQL_LOCK, .name = "row locks"},

    /* RocksDB. Each writer sleeps on a condition variable of its own. */
    {"rocksdb::WriteThread::*AwaitState", ROLE_TAKES_LOCK, RULED_ROCKSDB, .name = "write queue"},
    {"rocksdb::WriteThread::*", ROLE_LOCK_CODE, .of = RULED_ROCKSDB},
    {"rocksdb::ThreadPoolImpl::Impl::BGThread", ROLE_IDLES, RULED_POOL, .callee = "*cond*wait*"},

    /* Abseil. A wait for a condition goes the same way as one for the mutex. */
    {"absl::*Mutex::*LockWhen*|absl::*Mutex::Await*", ROLE_IDLES, .of = RULED_ABSEIL},
    {"absl::*Mutex::LockSlow*|absl::*Mutex::Block", ROLE_TAKES_ARGUMENT, .of = RULED_ABSEIL},
    {"absl::*Mutex::*", ROLE_LOCK_CODE, .of = RULED_ABSEIL},

    /* oneTBB's mutex and rw_mutex */
    {"tbb::detail::r1::wait_on_address", ROLE_TAKES_ARGUMENT, .of = RULED_ONETBB},
    {"tbb::detail::d1::*mutex::lock*", ROLE_TAKES_ARGUMENT, .of = RULED_ONETBB},
    {"tbb::detail::r1::notify_by_address*", ROLE_LOCK_CODE, .of = RULED_ONETBB},

    /* folly. These are templates, whose names may begin with the type that they return. */
    {"folly::detail::futexWakeImpl", .roles = ROLE_LOCK_CODE},
    {"*folly::detail::atomic_notification::*", .roles = ROLE_LOCK_CODE},
    {"*folly::SharedMutexImpl<*>::unlock*", ROLE_LOCK_CODE, .of = RULED_FOLLY},
    {"*folly::SharedMutexImpl<*>::*", ROLE_TAKES_LOCK, RULED_FOLLY, .callee = "*futexWait*"},
    {"folly::MicroLockCore::lockSlowPath", ROLE_TAKES_ARGUMENT, .of = RULED_FOLLY_QUEUE},
    {"*folly::detail::distributed_mutex::lockImplementation<*", ROLE_TAKES_LOCK, .of = RULED_FOLLY_QUEUE},
    {"folly::detail::distributed_mutex::DistributedMutex<*>::lock", ROLE_TAKES_LOCK, .of = RULED_FOLLY_QUEUE},
    {"folly::detail::distributed_mutex::*", ROLE_LOCK_CODE, .of = RULED_FOLLY_QUEUE},

    /* Rust's parking_lot */
    {"*parking_lot::raw_*::unlock*", ROLE_LOCK_CODE, .of = RULED_PARKING_LOT},
    {"*parking_lot::raw_*::*_slow", ROLE_TAKES_ARGUMENT, .of = RULED_PARKING_LOT},
    {"*parking_lot::raw_*::wait_for_readers", ROLE_TAKES_ARGUMENT, .of = RULED_PARKING_LOT},

    /* OpenMP: GNU's libgomp, and LLVM's libomp */
    {"GOMP_critical*_start|GOMP_atomic_start|omp_set*_lock*", ROLE_TAKES_LOCK, .of = RULED_OPENMP},
    {"__kmpc_critical*|__kmpc_set*_lock", ROLE_TAKES_LOCK, .of = RULED_OPENMP},
    {"GOMP_critical*_end|GOMP_atomic_end|omp_unset*_lock*", ROLE_LOCK_CODE, .of = RULED_OPENMP},
    {"__kmpc_end_critical", ROLE_LOCK_CODE, .of = RULED_OPENMP},

    /* Allocators */
    {"*malloc_mutex_lock_slow", ROLE_TAKES_LOCK, .of = RULED_JEMALLOC},
    {"*", ROLE_TAKES_LOCK, RULED_JEMALLOC, .callee = "pthread_mutex_lock", .module = "libjemalloc.so*"},
    {"*", ROLE_LOCK_CODE, RULED_JEMALLOC, .module = "libjemalloc.so*"},
    {"SpinLock::SlowLock", ROLE_TAKES_LOCK, RULED_TCMALLOC, .module = "libtcmalloc*"},
    {"*", ROLE_LOCK_CODE, RULED_TCMALLOC, .module = "libtcmalloc*"},

    /* Workers that are parked on a lock: Redis's and Valkey's I/O threads, and Apache's children
     * while another has the turn to accept. */
    {"IOThreadMain", ROLE_IDLES, RULED_PARKED, .callee = "pthread_mutex_lock", .module = "redis*|valkey*"},
    {"*", ROLE_IDLES, RULED_PARKED, "accept mutex", .callee = "apr_proc_mutex_lock", .module = "mod_mpm_*"},

    /* Loops that count their turns while they wait */
    {"*spin_lock*|*spinlock*|*SpinLock*|*spin_wait*|*sched_yield", .roles = ROLE_SPINS},
    {"opal_progress|ompi_request_default_wait*|MPIDI_progress*|ucp_worker_progress", .roles = ROLE_SPINS},
    {"mca_pml_*_recv|mca_pml_*_send|mca_pml_*_probe|ompi_sync_wait_mt", .roles = ROLE_SPINS},
    {"cuCtxSynchronize*|cuEventSynchronize*|cuStreamSynchronize*", .roles = ROLE_SPINS},
    {0},
};
/* clang-format on */
