//! The load of library_locks.cpp, on a Mutex and an RwLock of the parking_lot crate.
#![allow(non_upper_case_globals)]

use parking_lot::{const_mutex, const_rwlock, Condvar, Mutex, RwLock};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

const THREADS: usize = 8;
const ROUNDS: usize = 16;

#[no_mangle]
static ledger_lock: Mutex<()> = const_mutex(());
#[no_mangle]
static index_lock: RwLock<()> = const_rwlock(());
static LEDGER_WAIT_NS: AtomicU64 = AtomicU64::new(0);

#[inline(never)]
fn settle() {
    let start = Instant::now();
    let guard = ledger_lock.lock();
    LEDGER_WAIT_NS.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
    thread::sleep(Duration::from_millis(10));
    drop(guard);
    std::hint::black_box(());
}

#[inline(never)]
fn reindex() {
    let guard = index_lock.write();
    thread::sleep(Duration::from_millis(2));
    drop(guard);
    std::hint::black_box(());
}

#[inline(never)]
fn await_work() {
    Condvar::new().wait(&mut Mutex::new(()).lock());
}

fn main() {
    let idler = thread::spawn(await_work);
    let barrier = Barrier::new(THREADS);
    println!("LOADED");
    std::io::stdin().read_line(&mut String::new()).unwrap();
    thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| {
                for _ in 0..ROUNDS {
                    barrier.wait();
                    settle();
                    barrier.wait();
                    reindex();
                }
            });
        }
    });
    println!("WAITED {}", LEDGER_WAIT_NS.load(Relaxed));
    idler.join().unwrap();
}
